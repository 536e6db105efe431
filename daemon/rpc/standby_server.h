#pragma once

#include <asio/io_context.hpp>
#include <map>
#include <unordered_map>

#include "poold/v1/daemon_service.pb.h"
#include "rpc/auth/local_peers.h"
#include "rpc/http/http_transport.h"
#include "rpc/listeners.h"
#include "rpc/transport.h"

namespace poold::rpc {

// What a server that stands by has last seen in the store.
struct StoreView {
  using Tokens = std::map<std::string, v1::Token>;  // By the hash of the secret.

  std::string leader;  // Its address, or empty.
  std::string reason = "it is looking for the leader";
  std::vector<std::string> warnings;
  Tokens tokens;
  bool is_current = true;  // Otherwise the store is away, and there may be further tokens.
};

// Stands in for Server while another server leads. It answers health checks, can be restarted, and
// sends every other call to the leader. It lives as long as the process.
class StandbyServer {
 public:
  // Called on io's thread. Throws if the server cannot be restarted, and otherwise does it soon.
  using Restart = std::function<void()>;

  // Binds the listeners. `facts` is the part of the health report that never changes. Throws
  // std::runtime_error.
  StandbyServer(asio::io_context& io, const config::Settings& settings, v1::GetHealthResponse facts,
                std::uint64_t keeper_id, Restart restart);

  void start();
  const std::vector<std::string>& addresses() const { return listeners_.addresses(); }
  std::string http_address() const { return http_.address(); }
  // Thread-safe.
  void update(StoreView view);
  // Lets calls send what they have, and returns. For io's thread.
  void close(bool remove_sockets);

 private:
  struct OpenCall {
    std::unique_ptr<Stream> stream;
    int updates_waited = 0;
    bool is_writing = false;
    bool is_cancelled = false;
    bool is_finished = false;
  };
  using CallPtr = std::shared_ptr<OpenCall>;

  // These run on the loop's thread.
  void on_call(std::unique_ptr<Stream> stream);
  void on_event(OpenCall& call, Stream::Event event);
  void answer(const CallPtr& call);
  // Absent for a token that is not known.
  std::optional<v1::Token> identify(const Stream& stream);
  void answer_known(const CallPtr& call, const v1::Token& caller);
  void report_health(OpenCall& call) const;
  void restart(const CallPtr& call);
  v1::Error not_leader(bool may_know_more) const;
  static void finish(OpenCall& call, const google::protobuf::Message* response,
                     const v1::Error* error = nullptr);

  asio::io_context& io_;
  Listeners listeners_;
  HttpTransport http_;
  LocalPeers local_peers_;
  v1::GetHealthResponse facts_;
  const Restart restart_;
  Loop loop_;
  // The loop's thread's.
  StoreView view_;
  std::unordered_map<OpenCall*, CallPtr> calls_;
  std::vector<CallPtr> awaiting_tokens_;
  Intake intake_;
  std::optional<Transport> transport_;
};

}  // namespace poold::rpc
