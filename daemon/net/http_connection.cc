#include "net/http_connection.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <microhttpd.h>
#include <netdb.h>
#include <sys/epoll.h>

#include <array>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include "common/posix.h"

namespace poold::net {
namespace {

// For a request's head, from the connection's start or the last response, and for each part of a
// body that is asked for.
constexpr Duration kPatienceWithSender = std::chrono::seconds(10);

HttpFields fields_of(MHD_Connection* handle, MHD_ValueKind kind) {
  const auto add = [](void* fields, MHD_ValueKind its_kind, const char* name, const char* value) {
    std::string key = name;
    std::string text = value != nullptr ? value : "";
    if (its_kind == MHD_HEADER_KIND) {
      absl::AsciiStrToLower(&key);
      absl::StripTrailingAsciiWhitespace(&text);  // The library strips only what is in front.
    }
    static_cast<HttpFields*>(fields)->emplace(std::move(key), std::move(text));
    return MHD_YES;
  };
  HttpFields fields;
  MHD_get_connection_values(handle, kind, add, &fields);
  return fields;
}

std::string peer_of(MHD_Connection* handle) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
              sizeof(sockaddr_in6), host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

// The library would take all that follows for the body, and wait for its end.
bool has_unknown_coding(const HttpRequest& request) {
  const auto coding = request.headers.find("transfer-encoding");
  return coding != request.headers.end() && !absl::EqualsIgnoreCase(coding->second, "chunked");
}

}  // namespace

HttpConnection::HttpConnection(const Context& context, MHD_Connection* handle,
                               std::shared_ptr<const TlsIdentity> tls)
    : context_(context),
      handle_(handle),
      socket_(MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd),
      tls_(std::move(tls)) {
  if (tls_) {
    tls_->present_in(
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
  }
  start_deadline();
}

HttpRequest HttpConnection::describe_request(const char* method, const char* path) const {
  HttpRequest request{.method = method,
                      .path = path,
                      .query = fields_of(handle_, MHD_GET_ARGUMENT_KIND),
                      .headers = fields_of(handle_, MHD_HEADER_KIND),
                      .peer = peer_of(handle_),
                      .tls = tls_};
  if (!request.headers.contains("transfer-encoding")) {
    const std::string_view length = request.header("content-length");
    request.body_size = length.empty() ? 0 : parse_number(length);
  }
  return request;
}

bool HttpConnection::on_request(const char* method, const char* path, std::string_view& piece) try {
  // The library goes on through the chunks that it has at hand, even after a suspension.
  if (is_cut_ || is_suspended_) return !is_cut_;
  if (!exchange_) {
    stop_deadline();
    exchange_ = std::make_shared<HttpExchange>(*this, describe_request(method, path));
    if (has_unknown_coding(exchange_->request())) {
      exchange_->respond({.status = MHD_HTTP_NOT_IMPLEMENTED,
                          .body = "the only Transfer-Encoding that is served is chunked\n"});
      exchange_->send_response();
      return true;
    }
    context_.handler(exchange_);
  }
  if (exchange_->advance(piece)) piece = {};
  return true;
} catch (const std::exception&) {
  return false;
}

void HttpConnection::on_request_end() {
  if (exchange_) std::exchange(exchange_, nullptr)->close();
  start_deadline();
}

HttpExchange::Executor HttpConnection::executor() const {
  return [&io = context_.io](std::function<void()> action) { asio::post(io, std::move(action)); };
}

Cleanup HttpConnection::after(Duration delay, std::function<void()> action) const {
  auto timer = std::make_shared<asio::steady_timer>(context_.io, delay);
  // Asio cannot cancel a timer that is already due, so the action checks that it still exists.
  timer->async_wait([alive = std::weak_ptr(timer), action = std::move(action)](asio::error_code) {
    if (!alive.expired()) action();
  });
  return Cleanup([timer = std::move(timer)] {});
}

void HttpConnection::suspend() {
  if (is_suspended_) return;
  epoll_event event{.events = EPOLLRDHUP, .data = {.ptr = this}};
  check(epoll_ctl(context_.hang_ups, EPOLL_CTL_ADD, socket_, &event), "cannot watch a client");
  is_suspended_ = true;
  MHD_suspend_connection(handle_);
}

void HttpConnection::resume() {
  if (!std::exchange(is_suspended_, false)) return;
  epoll_ctl(context_.hang_ups, EPOLL_CTL_DEL, socket_, nullptr);
  MHD_resume_connection(handle_);
  context_.wake_library();
}

void HttpConnection::start_deadline() {
  deadline_start_ = std::chrono::steady_clock::now();
  deadline_ = after(kPatienceWithSender, [this] { cut(); });
}

void HttpConnection::cut() {
  is_cut_ = true;
  shutdown(socket_, SHUT_RDWR);
  resume();
}

}  // namespace poold::net
