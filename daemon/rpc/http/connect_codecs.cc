#include "rpc/http/connect_codecs.h"

#include <absl/strings/ascii.h>
#include <grpcpp/support/status_code_enum.h>

#include "connect/wire.h"
#include "model/refusal.h"
#include "rpc/http/http_stream.h"

namespace poold::rpc {
namespace {

using connect::Flags;
using google::protobuf::MethodDescriptor;

// Null unless it is one that HTTP can carry.
const MethodDescriptor* http_method_at(const std::string& path) {
  if (!path.starts_with('/')) return nullptr;
  std::string name = path.substr(1);
  std::ranges::replace(name, '/', '.');
  const auto* method = google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(name);
  return method != nullptr && !method->client_streaming() ? method : nullptr;
}

// Without a method, its call is refused before anything is converted.
class ConnectCodec : public HttpCodec {
 public:
  ConnectCodec(net::HttpExchangePtr its_exchange, const MethodDescriptor* method, std::string type)
      : HttpCodec(std::move(its_exchange)), content_type_(std::move(type)), method_(method) {}

 protected:
  bool is_json() const { return content_type_.ends_with("json"); }
  std::string from_json(std::string_view request) const {
    return connect::binary_from_json(*method_->input_type(), request, connect::kMostValuesInJson);
  }
  std::string encode(std::string response) const {
    return is_json() ? connect::json_from_binary(*method_->output_type(), response)
                     : std::move(response);
  }

  const std::string content_type_;

 private:
  const MethodDescriptor* const method_;
};

class UnaryCodec final : public ConnectCodec {
 public:
  using ConnectCodec::ConnectCodec;

  std::string request_from(std::string body) override {
    return is_json() ? from_json(body) : std::move(body);
  }
  void write(const std::string& message, std::function<void()> taken) override {
    written_ = message;
    taken();
  }
  void finish(std::optional<std::string> last) override {
    exchange->respond(
        {.content_type = content_type_, .body = encode(std::move(last ? *last : written_))});
  }
  void fail(int code, const v1::Error& error) override {
    exchange->respond(error_response(code, error));
  }

 private:
  std::string written_;
};

class StreamCodec final : public ConnectCodec {
 public:
  using ConnectCodec::ConnectCodec;

  std::string request_from(std::string body) override {
    const std::string_view request = connect::open_envelope(body);
    return is_json() ? from_json(request) : std::move(body.erase(0, connect::kEnvelopeBytes));
  }
  void write(const std::string& message, std::function<void()> taken) override {
    exchange->begin_response({.content_type = content_type_});
    exchange->write(connect::in_envelope(Flags::kMessage, encode(message)), std::move(taken));
  }
  void finish(std::optional<std::string> last) override {
    if (last) write(*last, nullptr);
    end_with("{}");
  }
  void fail(int code, const v1::Error& error) override {
    end_with(fmt::format(R"({{"error":{}}})", connect::error_json(code, error)));
  }

 private:
  void end_with(std::string_view json) {
    exchange->begin_response({.content_type = content_type_});
    exchange->end(connect::in_envelope(Flags::kEndOfStream, json));
  }
};

// Null if the content type does not suit the method.
std::shared_ptr<HttpCodec> codec_for(const net::HttpExchangePtr& exchange,
                                     const MethodDescriptor* method) {
  const std::string_view header = exchange->request().header("content-type");
  std::string type(header.substr(0, header.find_first_of("; ")));
  absl::AsciiStrToLower(&type);
  if ((type == "application/json" || type == "application/proto") &&
      (method == nullptr || !method->server_streaming())) {
    return std::make_shared<UnaryCodec>(exchange, method, type);
  }
  if ((type == "application/connect+json" || type == "application/connect+proto") &&
      (method == nullptr || method->server_streaming())) {
    return std::make_shared<StreamCodec>(exchange, method, type);
  }
  return nullptr;
}

void require_no_compression(const net::HttpRequest& request) {
  for (const char* name : {"content-encoding", "connect-content-encoding"}) {
    const std::string_view encoding = request.header(name);
    if (encoding.empty() || encoding == "identity") continue;
    model::refuse(v1::ERROR_REASON_UNKNOWN_METHOD, "the only {} that is served is identity", name);
  }
}

// The call is cancelled when its exchange has ended, as if the client had left.
void apply_timeout(const std::shared_ptr<HttpCodec>& codec) try {
  constexpr std::uint64_t kTenDigits = 9'999'999'999;
  const std::string_view header = codec->exchange->request().header("connect-timeout-ms");
  if (header.empty()) return;
  codec->exchange->after(std::chrono::milliseconds(parse_number(header, kTenDigits)), [codec] {
    codec->fail(grpc::DEADLINE_EXCEEDED,
                model::make_error(v1::ERROR_REASON_UNSPECIFIED, "Connect-Timeout-Ms has passed"));
  });
} catch (const std::invalid_argument& error) {
  model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "Connect-Timeout-Ms: {}", error.what());
}

}  // namespace

void serve_connect(Intake& intake, const net::HttpExchangePtr& exchange) {
  const net::HttpRequest& request = exchange->request();
  const MethodDescriptor* method = http_method_at(request.path);
  const std::shared_ptr<HttpCodec> codec = codec_for(exchange, method);
  if (!codec) {
    const bool streams = method != nullptr && method->server_streaming();
    return exchange->respond(
        invalid_request(415, fmt::format("this call needs the Content-Type application/{0}json or "
                                         "application/{0}proto",
                                         streams ? "connect+" : "")));
  }
  try {
    require_no_compression(request);
    apply_timeout(codec);
    start_http_call(intake, request.path, codec);
  } catch (const model::Refusal& refusal) {
    codec->refuse(refusal.error());
  }
}

void require_fit_for_http(const std::string& path) {
  if (http_method_at(path) != nullptr) return;
  model::refuse(v1::ERROR_REASON_UNKNOWN_METHOD, "{} takes a stream of requests, which needs gRPC",
                path);
}

net::HttpResponse error_response(int code, const v1::Error& error) {
  net::HttpResponse response{.status = connect::http_status_for(code),
                             .content_type = "application/json",
                             .body = connect::error_json(code, error)};
  if (code == grpc::UNAUTHENTICATED) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

net::HttpResponse invalid_request(unsigned status, std::string_view message) {
  net::HttpResponse response = error_response(
      grpc::INVALID_ARGUMENT, model::make_error(v1::ERROR_REASON_INVALID_REQUEST, message));
  response.status = status;
  return response;
}

}  // namespace poold::rpc
