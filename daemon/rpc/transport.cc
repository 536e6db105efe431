#include "rpc/transport.h"

#include <grpc/support/log.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <spdlog/spdlog.h>

#include "api/grpc_tuning.h"
#include "api/status.h"
#include "api/values.h"
#include "rpc/request_size.h"
#include "task/refusal.h"

namespace poold::rpc {
namespace {

using google::protobuf::Message;
using Serializer = grpc::SerializationTraits<Message>;

// gRPC refuses new calls once some thousands are waiting to be asked for.
constexpr int kCallsAskedAhead = 64;
constexpr int kPingIntervalMs = 60'000;
constexpr int kPingTimeoutMs = 20'000;
constexpr int kShortestClientPingIntervalMs = 5'000;

// Protobuf says which field was not UTF-8 only in its log.
thread_local std::string latest_protobuf_complaint;

void take_over_library_logs() {
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& text) {
        latest_protobuf_complaint = text.substr(0, text.find(" when "));
      });
  gpr_set_log_function([](gpr_log_func_args* entry) { spdlog::warn("gRPC: {}", entry->message); });
}

grpc::ByteBuffer serialize(const Message& message) {
  grpc::Slice slice(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<std::uint8_t*>(slice.begin()));
  return {&slice, 1};
}

class GrpcStream final : public Stream {
 public:
  using OnStart = std::function<void(std::unique_ptr<GrpcStream>)>;

  // The stream owns itself until its call arrives.
  static void ask_for_call(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue,
                           const OnStart& on_start) {
    auto* stream = new GrpcStream(on_start);
    stream->context_.AsyncNotifyWhenDone(&stream->done_);
    service.RequestCall(&stream->context_, &stream->stream_, &queue, &queue, &stream->started_);
  }

  const std::string& method() const override { return context_.method(); }
  std::string peer() const override { return context_.peer(); }

  std::string_view metadata(std::string_view key) const override {
    const auto found = context_.client_metadata().find({key.data(), key.size()});
    if (found == context_.client_metadata().end()) return {};
    return {found->second.data(), found->second.size()};
  }

  void listen(std::function<void(Event)> listener) override { listener_ = std::move(listener); }

  void read() override {
    ++pending_;
    stream_.Read(&received_, &read_);
  }

  void parse(Message& message) override {
    if (received_.Length() > kMostValuesPerRequest) {
      grpc::ProtoBufferReader bytes(&received_);
      check_value_count(bytes, *message.GetDescriptor());
    }
    latest_protobuf_complaint.clear();
    if (Serializer::Deserialize(&received_, &message).ok()) return;
    task::refuse(v1::ERROR_REASON_INVALID_REQUEST, "the request is not a valid {}. {}",
                 message.GetTypeName(), latest_protobuf_complaint);
  }

  void write(const Message& message) override {
    ++pending_;
    stream_.Write(serialize(message), &written_);
  }

  void finish(const Message* message, const v1::Error* error) override {
    if (message != nullptr)
      return stream_.WriteAndFinish(serialize(*message), {}, grpc::Status::OK, &finished_);
    if (error == nullptr) return stream_.Finish(grpc::Status::OK, &finished_);
    context_.AddTrailingMetadata(kErrorKey, error->SerializeAsString());
    context_.AddTrailingMetadata(kErrorReasonKey, v1::ErrorReason_Name(error->reason()));
    stream_.Finish({status_code_for(error->reason()), error->message()}, &finished_);
  }

 private:
  explicit GrpcStream(const OnStart& on_start) : on_start_(on_start) {}

  template <void (GrpcStream::*kHandler)(bool)>
  Tag tag() {
    return {[](void* self, bool ok) { (static_cast<GrpcStream*>(self)->*kHandler)(ok); }, this};
  }

  void on_started(bool ok) {
    std::unique_ptr<GrpcStream> self(this);
    if (!ok) return;
    on_start_(std::move(self));
    if (cancelled_early_) listener_(Event::kCancelled);
  }
  void on_read(bool ok) { complete(ok ? Event::kRead : Event::kNothingMoreToRead); }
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

  const OnStart& on_start_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer received_;
  std::function<void(Event)> listener_;
  int pending_ = 2;  // done_ and finished_ always come.
  bool cancelled_early_ = false;
  Tag started_ = tag<&GrpcStream::on_started>();
  Tag read_ = tag<&GrpcStream::on_read>();
  Tag written_ = tag<&GrpcStream::on_written>();
  Tag finished_ = tag<&GrpcStream::on_finished>();
  Tag done_ = tag<&GrpcStream::on_done>();
};

std::shared_ptr<grpc::ServerCredentials> credentials_for(const config::Tls& tls) {
  constexpr unsigned kSecondsBetweenLooks = 1;
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(tls.key, tls.cert,
                                                                           kSecondsBetweenLooks));
  options.watch_identity_key_cert_pairs();
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace

struct Transport::Parts {
  using Acceptor = std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor>;

  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  Acceptor plain;
  Acceptor secure;
  std::unique_ptr<grpc::Server> server;
  GrpcStream::OnStart on_start;
};

Transport::Transport(Loop& loop, const config::Limits& limits,
                     const std::optional<config::Tls>& tls, OnCall on_call)
    : parts_(std::make_unique<Parts>()) {
  take_over_library_logs();
  turn_off_deadlock_detection();
  grpc::ServerBuilder builder;
  const auto accept_with = [&](std::shared_ptr<grpc::ServerCredentials> credentials) {
    return builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        std::move(credentials));
  };
  parts_->plain = accept_with(grpc::InsecureServerCredentials());
  if (tls) parts_->secure = accept_with(credentials_for(*tls));
  // With room to spare, so that a payload somewhat too large is refused by the limit's name.
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.max_payload_bytes + (48 << 20)));
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kShortestClientPingIntervalMs);
  builder.RegisterAsyncGenericService(&parts_->service);
  parts_->queue = builder.AddCompletionQueue();
  parts_->server = builder.BuildAndStart();
  if (!parts_->server) throw std::runtime_error("cannot start gRPC");

  parts_->on_start = [&parts = *parts_,
                      on_call = std::move(on_call)](std::unique_ptr<GrpcStream> stream) {
    GrpcStream::ask_for_call(parts.service, *parts.queue, parts.on_start);
    on_call(std::move(stream));
  };
  for (int i = 0; i < kCallsAskedAhead; ++i)
    GrpcStream::ask_for_call(parts_->service, *parts_->queue, parts_->on_start);
  loop.start(*parts_->queue);
}

Transport::~Transport() = default;

void Transport::serve(int listener, int connection, bool over_tls) {
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
  parameters.listener_fd = listener;
  parameters.fd = connection;
  (over_tls ? parts_->secure : parts_->plain)->HandleNewConnection(&parameters);
}

void Transport::shut_down(Duration patience) {
  parts_->server->Shutdown(std::chrono::system_clock::now() + patience);
}

}  // namespace poold::rpc
