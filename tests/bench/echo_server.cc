// echo_server ADDRESS: answers echo.proto from one completion queue, as poold does its calls.

#include <grpcpp/grpcpp.h>

#include "api/grpc_tuning.h"
#include "echo.grpc.pb.h"

namespace {

struct Server {
  bench::Echo::AsyncService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
};

class Call {
 public:
  virtual ~Call() = default;
  // False once the call is over.
  virtual bool proceed(bool ok) = 0;

 protected:
  grpc::ServerContext context_;
  bench::Items items_;
};

class UnaryCall final : public Call {
 public:
  explicit UnaryCall(Server& server) : server_(server) {
    server.service.RequestOnce(&context_, &items_, &writer_, server.queue.get(), server.queue.get(),
                               this);
  }

  bool proceed(bool /*ok*/) override {
    if (std::exchange(has_answered_, true)) return false;
    new UnaryCall(server_);
    writer_.Finish(items_, grpc::Status::OK, this);
    return true;
  }

 private:
  Server& server_;
  grpc::ServerAsyncResponseWriter<bench::Items> writer_{&context_};
  bool has_answered_ = false;
};

class StreamCall final : public Call {
 public:
  explicit StreamCall(Server& server) : server_(server) {
    server.service.RequestStream(&context_, &stream_, server.queue.get(), server.queue.get(), this);
  }

  bool proceed(bool ok) override {
    if (step_ == kFinishing) return false;
    if (step_ == kArriving) new StreamCall(server_);
    step_ = !ok ? kFinishing : step_ == kReading ? kWriting : kReading;
    if (step_ == kReading) stream_.Read(&items_, this);
    if (step_ == kWriting) stream_.Write(items_, this);
    if (step_ == kFinishing) stream_.Finish(grpc::Status::OK, this);
    return true;
  }

 private:
  Server& server_;
  grpc::ServerAsyncReaderWriter<bench::Items, bench::Items> stream_{&context_};
  enum { kArriving, kReading, kWriting, kFinishing } step_ = kArriving;
};

}  // namespace

int main(int /*argc*/, char** argv) {
  poold::turn_off_deadlock_detection();
  Server server;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(argv[1], grpc::InsecureServerCredentials());
  builder.RegisterService(&server.service);
  server.queue = builder.AddCompletionQueue();
  const auto running = builder.BuildAndStart();
  new UnaryCall(server);
  new StreamCall(server);
  void* tag = nullptr;
  for (bool ok = false; server.queue->Next(&tag, &ok);) {
    if (auto* call = static_cast<Call*>(tag); !call->proceed(ok)) delete call;
  }
}
