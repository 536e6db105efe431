#include "rpc/http/http_stream.h"

#include "api/status.h"
#include "model/refusal.h"
#include "rpc/auth/sign_ins.h"
#include "rpc/request_reader.h"

namespace poold::rpc {
namespace {

// A body is read in steps of this size. One that needs a second takes a share of the budget first.
constexpr std::size_t kBodyStepBytes = kLargestWholeMessage;
// A sign-in comes without a token, so it must be too small to take a share of the budget.
constexpr std::size_t kLargestSignIn = 1 << 10;

v1::Error oversized_sign_in() {
  return model::make_error(v1::ERROR_REASON_TOO_LARGE,
                           "a request to sign in can have at most " + format_size(kLargestSignIn));
}

// For the loop's thread. It reaches the codec and the exchange only by posting to theirs. They post
// back to it until the exchange has closed, and it lives until after that.
class HttpStream final : public Stream {
 public:
  HttpStream(Intake& intake, std::string method, std::shared_ptr<HttpCodec> codec)
      : intake_(intake),
        method_(std::move(method)),
        codec_(std::move(codec)),
        head_(codec_->exchange->request()),
        largest_(method_ == kSignInMethod ? kLargestSignIn : intake.largest_request) {
    codec_->exchange->on_close([this] { intake_.loop.post([this] { on_closed(); }); });
  }

  const std::string& method() const override { return method_; }
  bool is_local() const override { return false; }
  bool is_http() const override { return true; }
  int connection() const override { return -1; }
  std::string peer() const override { return head_.peer; }
  std::string_view metadata(std::string_view key) const override { return head_.header(key); }
  void listen(std::function<void(Event)> listener) override { listener_ = std::move(listener); }

  void read() override {
    if (std::exchange(has_read_, true)) return emit(Event::kNothingMoreToRead);
    is_reading_ = true;
    on_progress(/*bytes=*/0);
  }

  void parse(google::protobuf::Message& message) override {
    reservation_.reset();
    if (failure_) throw model::Refusal(*failure_);
    parse_request(std::exchange(request_, {}), message);
  }

  void write(const google::protobuf::Message& message) override {
    std::string bytes = message.SerializeAsString();
    if (is_closed_) return emit(Event::kWritten);
    is_writing_ = true;
    with_codec([this, bytes = std::move(bytes)](HttpCodec& codec) {
      codec.write(bytes, [this] { intake_.loop.post([this] { end_write(); }); });
    });
  }

  void finish(const google::protobuf::Message* message, const v1::Error* error) override {
    is_finished_ = true;
    is_reading_ = false;
    reservation_.reset();
    if (is_closed_) return emit(Event::kClosed);
    if (error != nullptr) {
      // As over gRPC.
      const int code = is_oversized_ ? grpc::RESOURCE_EXHAUSTED : status_code_for(error->reason());
      return with_codec([code, error = *error](HttpCodec& codec) { codec.fail(code, error); });
    }
    std::optional<std::string> last;
    if (message != nullptr) last = message->SerializeAsString();
    with_codec(
        [last = std::move(last)](HttpCodec& codec) mutable { codec.finish(std::move(last)); });
  }

 private:
  void with_codec(std::function<void(HttpCodec&)> action) {
    codec_->exchange->post([codec = codec_, action = std::move(action)] {
      try {
        action(*codec);
      } catch (const model::Refusal& refusal) {
        codec->refuse(refusal.error());
      }
    });
  }

  // Posts the event, since this may have been called by the listener itself.
  void emit(Event event) {
    intake_.loop.post([this, event] {
      event == Event::kClosed ? std::exchange(listener_, nullptr)(event) : listener_(event);
    });
  }

  // `bytes` of the body have arrived, and more are to come.
  void on_progress(std::size_t bytes) {
    if (!is_reading_) return;
    const std::size_t least_size = head_.body_size.value_or(bytes);
    if (least_size > largest_) {
      is_oversized_ = true;
      return end_read({},
                      method_ == kSignInMethod ? oversized_sign_in() : oversized_request(largest_));
    }
    if (reservation_) reservation_->note_progress();
    if (reservation_ || least_size <= kBodyStepBytes) return read_step(bytes);
    const std::size_t room = head_.body_size.value_or(largest_);
    reservation_.emplace(
        intake_.budget, room,
        [this, bytes, room] {
          with_codec([room](HttpCodec& codec) { codec.exchange->body().reserve(room); });
          read_step(bytes);
        },
        [this] {
          reservation_.reset();
          end_read({}, stalled_request());
        });
  }

  void read_step(std::size_t bytes) {
    with_codec([this, wanted = std::min(bytes + kBodyStepBytes, largest_)](HttpCodec& codec) {
      codec.exchange->read_body(wanted, [this](bool is_whole) { on_body(is_whole); });
    });
  }

  // On the HTTP server's thread.
  void on_body(bool is_whole) {
    std::string& body = codec_->exchange->body();
    if (!is_whole) return intake_.loop.post([this, bytes = body.size()] { on_progress(bytes); });
    try {
      intake_.loop.post([this, request = codec_->request_from(std::move(body))]() mutable {
        end_read(std::move(request), std::nullopt);
      });
    } catch (const model::Refusal& refusal) {
      intake_.loop.post([this, error = refusal.error()] { end_read({}, error); });
    }
  }

  void end_read(std::string request, std::optional<v1::Error> failure) {
    if (!std::exchange(is_reading_, false)) return;
    request_ = std::move(request);
    failure_ = std::move(failure);
    emit(Event::kRead);
  }

  void end_write() {
    if (std::exchange(is_writing_, false)) emit(Event::kWritten);
  }

  void on_closed() {
    is_closed_ = true;
    if (is_finished_) return emit(Event::kClosed);
    emit(Event::kCancelled);
    end_write();
  }

  Intake& intake_;
  const std::string method_;
  const std::shared_ptr<HttpCodec> codec_;
  const net::HttpRequest& head_;
  const std::size_t largest_;

  std::function<void(Event)> listener_;
  std::optional<ReceiveBudget::Reservation> reservation_;
  std::string request_;
  std::optional<v1::Error> failure_;
  bool has_read_ = false;
  bool is_reading_ = false;
  bool is_oversized_ = false;
  bool is_writing_ = false;
  bool is_finished_ = false;
  bool is_closed_ = false;
};

}  // namespace

void HttpCodec::refuse(const v1::Error& error) { fail(status_code_for(error.reason()), error); }

void start_http_call(Intake& intake, std::string method, std::shared_ptr<HttpCodec> codec) {
  auto* stream = new HttpStream(intake, std::move(method), std::move(codec));
  intake.loop.post([&intake, stream] { intake.on_call(std::unique_ptr<Stream>(stream)); });
}

}  // namespace poold::rpc
