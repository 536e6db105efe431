#include "rpc/dialer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/proto_buffer_reader.h>
#include <spdlog/spdlog.h>

#include "api/grpc_tuning.h"
#include "api/values.h"
#include "common/posix.h"
#include "fleet/wire.h"
#include "poold/v1/error.pb.h"

namespace poold::rpc {
namespace {

using fleet::Connection;

// How much the server may send ahead. A heartbeat's answer waits behind no more than this.
constexpr int kWindowBytes = 256 << 10;

std::string read_credential(const std::filesystem::path& file) try {
  return read_file(file);
} catch (const std::system_error& error) {
  throw std::invalid_argument(error.what());
}

std::string read_token(const std::filesystem::path& file) {
  constexpr const char* kByteOrderMark = "\xEF\xBB\xBF";
  const std::string text = read_credential(file);
  std::string token(absl::StripAsciiWhitespace(absl::StripPrefix(text, kByteOrderMark)));
  if (token.empty() || !std::ranges::all_of(token, &absl::ascii_isgraph)) {
    throw std::invalid_argument(file.string() + " must hold one token, and nothing else");
  }
  return token;
}

grpc::SslCredentialsOptions read_authority(const std::filesystem::path& file) {
  grpc::SslCredentialsOptions tls{read_credential(file)};
  if (!absl::StrContains(tls.pem_root_certs, "BEGIN CERTIFICATE")) {
    throw std::invalid_argument(file.string() + " is not a certificate in PEM");
  }
  return tls;
}

// Each call has a channel of its own, which connects at once where an old one would back off.
std::shared_ptr<grpc::Channel> channel_to(const std::string& address, const config::Join& join) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  return grpc::CreateCustomChannel("dns:///" + address,
                                   grpc::SslCredentials(read_authority(join.ca_cert)), arguments);
}

Connection::Failure refusal_of_server(const v1::Error& error) {
  switch (error.reason()) {
    case v1::ERROR_REASON_UNKNOWN_METHOD: return {"that poold is too old to take nodes", true};
    case v1::ERROR_REASON_INVALID_REQUEST:
    case v1::ERROR_REASON_TOO_LARGE:
    case v1::ERROR_REASON_ALREADY_EXISTS:
    case v1::ERROR_REASON_BAD_TOKEN:
    case v1::ERROR_REASON_NOT_PERMITTED: return {error.message(), true};
    case v1::ERROR_REASON_NOT_LEADER: return {.text = error.message(), .leader = error.leader()};
    default: return {error.message()};
  }
}

// gRPC tells a bad certificate from a bad network only in words.
Connection::Failure failure_of_transport(const grpc::Status& status) {
  const std::string& text = status.error_message();
  if (absl::StrContains(text, "CERTIFICATE_VERIFY_FAILED") ||
      absl::StrContains(text, "certificate verify failed")) {
    return {"its certificate is not the one that --ca-cert vouches for, or has expired", true};
  }
  if (absl::StrContains(text, "is not in peer certificate")) {
    return {"its certificate is not for that name; add the name to the server's tls.names", true};
  }
  constexpr std::string_view kBeforeCause = "last error: UNKNOWN: ";
  const std::size_t cause = text.find(kBeforeCause);
  if (cause != std::string::npos) return {text.substr(cause + kBeforeCause.size())};
  return {text.empty() ? "it ended the call" : text};
}

// One call. It owns itself until gRPC has completed all of its operations.
class JoinCall {
 public:
  JoinCall(grpc::CompletionQueue& queue, std::shared_ptr<grpc::Channel> channel,
           const std::string& token, Connection::Events events)
      : stub_(std::move(channel)), events_(std::move(events)) {
    context_.AddMetadata("authorization", "Bearer " + token);
    stream_ = stub_.PrepareCall(&context_, fleet::kJoinMethod, &queue);
    stream_->StartCall(&started_);
  }

  bool is_writable() const { return is_writable_; }

  void write(const wire::FromNode& message) {
    is_writable_ = false;
    ++references_;
    grpc::Slice bytes(message.ByteSizeLong());
    message.SerializeWithCachedSizesToArray(const_cast<std::uint8_t*>(bytes.begin()));
    stream_->Write(grpc::ByteBuffer(&bytes, 1), &written_);
  }

  void abandon() {
    is_abandoned_ = true;
    context_.TryCancel();
    drop_reference();
  }

 private:
  template <void (JoinCall::*kHandler)(bool)>
  Tag tag() {
    return {[](void* self, bool ok) { (static_cast<JoinCall*>(self)->*kHandler)(ok); }, this};
  }

  void on_started(bool ok) {
    if (!ok) return finish();
    stream_->Read(&incoming_, &read_);
    become_writable();
  }

  void on_read(bool ok) {
    if (!ok) return finish();
    wire::ToNode message;
    grpc::ProtoBufferReader bytes(&incoming_);
    if (!message.ParseFromZeroCopyStream(&bytes)) {
      context_.TryCancel();
      return finish();
    }
    if (!is_abandoned_) events_.message(message);
    stream_->Read(&incoming_, &read_);
  }

  // After a write has failed, so does the read.
  void on_written(bool ok) {
    if (ok) become_writable();
    drop_reference();
  }

  void become_writable() {
    if (is_abandoned_ || is_finishing_) return;
    is_writable_ = true;
    events_.writable();
  }

  void finish() {
    is_writable_ = false;
    is_finishing_ = true;
    stream_->Finish(&status_, &finished_);
  }

  void on_finished(bool /*ok*/) {
    if (!is_abandoned_) events_.closed(failure());
    drop_reference();
  }

  Connection::Failure failure() const {
    const auto& trailers = context_.GetServerTrailingMetadata();
    const auto found = trailers.find(kErrorKey);
    v1::Error error;
    const bool is_refusal =
        found != trailers.end() &&
        error.ParseFromArray(found->second.data(), static_cast<int>(found->second.size()));
    return is_refusal ? refusal_of_server(error) : failure_of_transport(status_);
  }

  void drop_reference() {
    if (--references_ == 0) delete this;
  }

  grpc::GenericStub stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  const Connection::Events events_;
  grpc::ByteBuffer incoming_;
  grpc::Status status_;
  int references_ = 2;  // Its Connection's, and that of the reads and the finish. A write adds one.
  bool is_writable_ = false;
  bool is_finishing_ = false;
  bool is_abandoned_ = false;
  Tag started_ = tag<&JoinCall::on_started>();
  Tag read_ = tag<&JoinCall::on_read>();
  Tag written_ = tag<&JoinCall::on_written>();
  Tag finished_ = tag<&JoinCall::on_finished>();
};

class GrpcConnection final : public Connection {
 public:
  explicit GrpcConnection(JoinCall& call) : call_(call) {}
  ~GrpcConnection() override { call_.abandon(); }

  bool is_writable() const override { return call_.is_writable(); }
  void write(const wire::FromNode& message) override { call_.write(message); }

 private:
  JoinCall& call_;
};

}  // namespace

Dialer::Dialer(Loop& loop) {
  // It would repeat each failure to connect, which the node logs once.
  gpr_set_log_function([](gpr_log_func_args* entry) { spdlog::debug("gRPC: {}", entry->message); });
  turn_off_deadlock_detection();
  queue_ = std::make_unique<grpc::CompletionQueue>();
  loop.start(*queue_);
}

Dialer::~Dialer() = default;

std::unique_ptr<Connection> Dialer::dial(const std::string& address, const config::Join& join,
                                         Connection::Events events) {
  const std::string token = read_token(join.token_file);
  return std::make_unique<GrpcConnection>(
      *new JoinCall(*queue_, channel_to(address, join), token, std::move(events)));
}

void Dialer::check_credentials(const config::Join& join) {
  read_token(join.token_file);
  read_authority(join.ca_cert);
}

}  // namespace poold::rpc
