#include "net/http_exchange.h"

#include <microhttpd.h>

#include <utility>

#include "net/http_connection.h"

namespace poold::net {
namespace {

// To answer before the body's end closes the connection, and a client that is still sending may
// then miss the answer. So up to this much is first received and dropped.
constexpr std::uint64_t kMostDroppedBytes = 1 << 20;
// Only HTTP/1.0 needs this buffer.
constexpr std::size_t kBlockBytes = 16 << 10;

}  // namespace

HttpExchange::HttpExchange(HttpConnection& connection, HttpRequest request)
    : request_(std::move(request)), executor_(connection.executor()), connection_(&connection) {}

void HttpExchange::post(std::function<void()> action) {
  executor_([self = shared_from_this(), action = std::move(action)] { self->run(action); });
}

void HttpExchange::after(Duration delay, std::function<void()> action) {
  timer_ = connection_->after(
      delay, [self = shared_from_this(), action = std::move(action)] { self->run(action); });
}

void HttpExchange::run(const std::function<void()>& action) try {
  if (connection_ != nullptr) action();
} catch (const std::exception&) {
  cut();
}

void HttpExchange::read_body(std::size_t bytes, std::function<void(bool)> done) {
  if (response_) return;
  wanted_bytes_ = bytes;
  on_body_ = std::move(done);
  if (phase_ == Phase::kWhole) return report_body();
  connection_->start_deadline();
  connection_->resume();
}

void HttpExchange::report_body() {
  connection_->stop_deadline();
  std::exchange(on_body_, nullptr)(phase_ == Phase::kWhole);
}

void HttpExchange::respond(HttpResponse response) {
  if (response_) return;
  response_ = std::move(response);
  on_body_ = nullptr;
  std::string().swap(body_);
  if (phase_ != Phase::kWhole) connection_->start_deadline();
  connection_->resume();
}

void HttpExchange::begin_response(HttpResponse head) {
  is_in_parts_ |= !response_;
  respond(std::move(head));
}

void HttpExchange::write(std::string_view part, std::function<void()> taken) {
  if (!is_in_parts_ || has_ended_) return;
  response_->body += part;
  on_taken_ = std::move(taken);
  connection_->resume();
}

void HttpExchange::end(std::string_view last_part) {
  write(last_part, nullptr);
  has_ended_ = true;
}

void HttpExchange::cut() { connection_->cut(); }

bool HttpExchange::advance(std::string_view piece) {
  if (phase_ != Phase::kHead && piece.empty()) {
    phase_ = Phase::kWhole;
    if (on_body_) report_body();
  }
  if (!response_ && !on_body_) {
    connection_->suspend();
    return false;
  }
  if (response_ && (phase_ == Phase::kWhole ||
                    (phase_ == Phase::kHead && request_.body_size > kMostDroppedBytes))) {
    send_response();
    return true;
  }
  phase_ = Phase::kBody;
  if (response_) return true;
  body_ += piece;
  if (body_.size() > wanted_bytes_) report_body();
  return true;
}

void HttpExchange::send_response() {
  connection_->stop_deadline();
  const auto fill_from = [](void* self, std::uint64_t /*offset*/, char* buffer, std::size_t room) {
    return static_cast<HttpExchange*>(self)->fill(buffer, room);
  };
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> response(
      is_in_parts_ ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kBlockBytes, fill_from,
                                                       this, nullptr)
                   : MHD_create_response_from_buffer(response_->body.size(), response_->body.data(),
                                                     MHD_RESPMEM_PERSISTENT),
      &MHD_destroy_response);
  if (!response) throw std::bad_alloc();
  // A browser is to keep nothing, and to take no text for a page, unless the response says so.
  response_->headers.insert({{MHD_HTTP_HEADER_CONTENT_TYPE, response_->content_type},
                             {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
                             {MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff"}});
  for (const auto& [name, value] : response_->headers)
    MHD_add_response_header(response.get(), name.c_str(), value.c_str());
  if (MHD_queue_response(connection_->handle(), response_->status, response.get()) != MHD_YES)
    cut();
}

ssize_t HttpExchange::fill(char* buffer, std::size_t room) try {
  if (connection_->is_cut()) return MHD_CONTENT_READER_END_WITH_ERROR;
  std::string& unsent = response_->body;
  const std::size_t size = unsent.copy(buffer, room, taken_bytes_);
  taken_bytes_ += size;
  if (taken_bytes_ < unsent.size()) return size;
  std::string().swap(unsent);
  taken_bytes_ = 0;
  if (on_taken_) post(std::exchange(on_taken_, nullptr));
  if (size > 0) return size;
  if (has_ended_) return MHD_CONTENT_READER_END_OF_STREAM;
  connection_->suspend();
  return 0;
} catch (const std::exception&) {
  return MHD_CONTENT_READER_END_WITH_ERROR;
}

void HttpExchange::close() {
  connection_ = nullptr;
  timer_ = {};
  on_body_ = nullptr;
  on_taken_ = nullptr;
  std::string().swap(body_);
  if (closed_) std::exchange(closed_, nullptr)();
}

}  // namespace poold::net
