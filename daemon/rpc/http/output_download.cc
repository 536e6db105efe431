#include "rpc/http/output_download.h"

#include "model/refusal.h"
#include "poold/v1/task_service.pb.h"
#include "rpc/http/connect_codecs.h"
#include "rpc/http/http_stream.h"

namespace poold::rpc {
namespace {

class DownloadCodec final : public HttpCodec {
 public:
  DownloadCodec(net::HttpExchangePtr its_exchange, std::string_view id)
      : HttpCodec(std::move(its_exchange)), id_(id) {}

  std::string request_from(std::string /*body*/) override try {
    request_.set_id(parse_number(id_));
    for (const auto& [name, value] : exchange->request().query) {
      if (name == "attempt") {
        request_.set_attempt(parse_count(value));
      } else if (name == "stream" && (value == "stdout" || value == "stderr")) {
        only_ = value == "stdout" ? v1::OUTPUT_STREAM_STDOUT : v1::OUTPUT_STREAM_STDERR;
      } else {
        throw std::invalid_argument("the options are attempt=N, and stream=stdout or stderr");
      }
    }
    return request_.SerializeAsString();
  } catch (const std::invalid_argument& error) {
    model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "{}", error.what());
  }

  void write(const std::string& message, std::function<void()> taken) override {
    begin();
    exchange->write(text_of(message), std::move(taken));
  }

  void finish(std::optional<std::string> last) override {
    begin();
    exchange->end(last ? text_of(*last) : "");
  }

  // Once the status has gone out, only a broken transfer can tell the client.
  void fail(int code, const v1::Error& error) override {
    exchange->has_responded() ? exchange->cut() : exchange->respond(error_response(code, error));
  }

 private:
  void begin() {
    exchange->begin_response(
        {.headers = {{"Content-Disposition",
                      fmt::format(R"(attachment; filename="task-{}.log")", request_.id())}}});
  }

  std::string text_of(const std::string& message) const {
    v1::ReadOutputResponse response;
    response.ParseFromString(message);
    std::string text;
    if (response.missing_bytes() > 0)
      text = fmt::format("\n[poold: {} bytes of output were not kept]\n", response.missing_bytes());
    for (const v1::OutputChunk& chunk : response.chunks()) {
      if (!only_ || chunk.stream() == *only_) text += chunk.data();
    }
    return text;
  }

  const std::string id_;
  v1::ReadOutputRequest request_;
  std::optional<v1::OutputStream> only_;
};

}  // namespace

bool serve_output_download(Intake& intake, const net::HttpExchangePtr& exchange) {
  constexpr std::string_view kBefore = "/tasks/";
  constexpr std::string_view kAfter = "/output";
  std::string_view id = exchange->request().path;
  if (!id.starts_with(kBefore) || !id.substr(kBefore.size()).ends_with(kAfter)) return false;
  id = id.substr(kBefore.size(), id.size() - kBefore.size() - kAfter.size());
  start_http_call(intake, "/poold.v1.TaskService/ReadOutput",
                  std::make_shared<DownloadCodec>(exchange, id));
  return true;
}

}  // namespace poold::rpc
