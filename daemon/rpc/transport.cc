#include "rpc/transport.h"

#include <grpc/support/log.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "api/grpc_tuning.h"
#include "api/status.h"
#include "api/values.h"
#include "google/rpc/status.pb.h"
#include "rpc/auth/tls_credentials.h"
#include "rpc/request_reader.h"

namespace poold::rpc {
namespace {

using google::protobuf::Message;

// gRPC refuses new calls once some thousands are waiting to be asked for.
constexpr int kCallsAskedAhead = 64;
constexpr int kPingIntervalMs = 60'000;
constexpr int kPingTimeoutMs = 20'000;
constexpr int kShortestClientPingIntervalMs = 5'000;

// gRPC calls a connection that it was given as a descriptor "fd:NUMBER".
constexpr std::string_view kLocalPeerPrefix = "fd:";

// What stock clients read: the reason in a type that they all know, and then our own error.
std::string status_details(grpc::StatusCode code, const v1::Error& error) {
  google::rpc::ErrorInfo info;
  info.set_reason(v1::ErrorReason_Name(error.reason()));
  info.set_domain("poold");
  google::rpc::Status status;
  status.set_code(code);
  status.set_message(error.message());
  status.add_details()->PackFrom(info);
  status.add_details()->PackFrom(error);
  return status.SerializeAsString();
}

grpc::ByteBuffer serialize(const Message& message) {
  grpc::Slice slice(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<std::uint8_t*>(slice.begin()));
  return {&slice, 1};
}

class GrpcStream final : public Stream, private RequestReader::Source {
 public:
  // What all calls share.
  struct Shared {
    Intake& intake;
    grpc::AsyncGenericService service;
    std::unique_ptr<grpc::ServerCompletionQueue> queue;
  };

  // The stream owns itself until its call arrives.
  static void ask_for_call(Shared& shared) {
    auto* stream = new GrpcStream(shared);
    stream->context_.AsyncNotifyWhenDone(&stream->done_);
    shared.service.RequestCall(&stream->context_, &stream->stream_, shared.queue.get(),
                               shared.queue.get(), &stream->started_);
  }

  const std::string& method() const override { return context_.method(); }
  bool is_local() const override { return context_.peer().starts_with(kLocalPeerPrefix); }
  bool is_http() const override { return false; }

  int connection() const override {
    return std::stoi(context_.peer().substr(kLocalPeerPrefix.size()));
  }

  std::string peer() const override {
    if (!is_local()) return context_.peer();
    ucred caller{};
    socklen_t size = sizeof caller;
    if (getsockopt(connection(), SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0)
      return "uid unknown";
    return fmt::format("uid {}", caller.uid);
  }

  std::string_view metadata(std::string_view key) const override {
    const auto found = context_.client_metadata().find({key.data(), key.size()});
    if (found == context_.client_metadata().end()) return {};
    return {found->second.data(), found->second.size()};
  }

  void listen(std::function<void(Event)> listener) override { listener_ = std::move(listener); }

  void read() override { read_piece(); }
  void parse(Message& message) override { reader_.parse(message); }

  void write(const Message& message) override {
    ++pending_;
    stream_.Write(serialize(message), &written_);
  }

  void finish(const Message* message, const v1::Error* error) override {
    reader_.close();
    if (message != nullptr)
      return stream_.WriteAndFinish(serialize(*message), {}, grpc::Status::OK, &finished_);
    if (error == nullptr) return stream_.Finish(grpc::Status::OK, &finished_);
    context_.AddTrailingMetadata(kErrorKey, error->SerializeAsString());
    context_.AddTrailingMetadata(kErrorReasonKey, v1::ErrorReason_Name(error->reason()));
    // For a message's length, every gRPC server answers RESOURCE_EXHAUSTED.
    const grpc::StatusCode code =
        reader_.was_oversized() ? grpc::RESOURCE_EXHAUSTED : status_code_for(error->reason());
    stream_.Finish({code, error->message(), status_details(code, *error)}, &finished_);
  }

 private:
  explicit GrpcStream(Shared& shared)
      : shared_(shared), reader_(*this, shared.intake.budget, shared.intake.largest_request) {}

  void read_piece() override {
    ++pending_;
    stream_.Read(&reader_.buffer(), &read_);
  }
  void on_request() override { listener_(Event::kRead); }

  template <void (GrpcStream::*kHandler)(bool)>
  Tag tag() {
    return {[](void* self, bool ok) { (static_cast<GrpcStream*>(self)->*kHandler)(ok); }, this};
  }

  void on_started(bool ok) {
    std::unique_ptr<GrpcStream> self(this);
    if (!ok) return;
    ask_for_call(shared_);
    shared_.intake.on_call(std::move(self));
    if (cancelled_early_) listener_(Event::kCancelled);
  }
  void on_read(bool ok) {
    ok ? reader_.take_delivery() : reader_.close();
    complete(ok ? std::nullopt : std::optional(Event::kNothingMoreToRead));
  }
  void on_written(bool ok) {
    if (!ok) listener_(Event::kCancelled);
    complete(Event::kWritten);
  }
  void on_finished(bool /*ok*/) { complete(std::nullopt); }
  void on_done(bool /*ok*/) {
    cancelled_early_ = !listener_;
    complete(context_.IsCancelled() && listener_ ? std::optional(Event::kCancelled) : std::nullopt);
  }

  void complete(std::optional<Event> event) {
    if (event) listener_(*event);
    if (--pending_ == 0) std::exchange(listener_, nullptr)(Event::kClosed);
  }

  Shared& shared_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  RequestReader reader_;
  std::function<void(Event)> listener_;
  int pending_ = 2;  // done_ and finished_ always come.
  bool cancelled_early_ = false;
  Tag started_ = tag<&GrpcStream::on_started>();
  Tag read_ = tag<&GrpcStream::on_read>();
  Tag written_ = tag<&GrpcStream::on_written>();
  Tag finished_ = tag<&GrpcStream::on_finished>();
  Tag done_ = tag<&GrpcStream::on_done>();
};

}  // namespace

struct Transport::Parts {
  GrpcStream::Shared shared;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> tls_acceptor;
  std::unique_ptr<grpc::Server> server;
};

Transport::Transport(Intake& intake) : parts_(new Parts{{intake}}) {
  capture_protobuf_log();
  gpr_set_log_function([](gpr_log_func_args* entry) { spdlog::warn("gRPC: {}", entry->message); });
  turn_off_deadlock_detection();
  grpc::ServerBuilder builder;
  if (intake.certificates) {
    parts_->tls_acceptor = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        renewable_credentials(*intake.certificates));
  }
  builder.SetMaxReceiveMessageSize(-1);  // RequestReader applies the limit.
  // Probing would widen each call's window from 64 KiB to megabytes, which a client could fill
  // while its request waits. gRPC still opens 1 MiB for a large request that is being read.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kShortestClientPingIntervalMs);
  builder.RegisterAsyncGenericService(&parts_->shared.service);
  parts_->shared.queue = builder.AddCompletionQueue();
  parts_->server = builder.BuildAndStart();
  if (!parts_->server) throw std::runtime_error("cannot start gRPC");

  for (int i = 0; i < kCallsAskedAhead; ++i) GrpcStream::ask_for_call(parts_->shared);
  intake.loop.start(*parts_->shared.queue);
}

Transport::~Transport() = default;

bool Transport::can_tell_connections_apart() { return grpc::Version().starts_with("1.51."); }

void Transport::serve(int listener, int connection, bool over_tls) {
  if (!over_tls) return grpc::AddInsecureChannelFromFd(parts_->server.get(), connection);
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
  parameters.listener_fd = listener;
  parameters.fd = connection;
  parts_->tls_acceptor->HandleNewConnection(&parameters);
}

void Transport::shut_down(Duration patience) {
  parts_->server->Shutdown(std::chrono::system_clock::now() + patience);
}

}  // namespace poold::rpc
