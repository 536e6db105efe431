#pragma once

#include <asio/io_context.hpp>
#include <unordered_map>

#include "rpc/auth/local_peers.h"
#include "rpc/auth/sign_ins.h"
#include "rpc/auth/tokens.h"
#include "rpc/http/http_transport.h"
#include "rpc/listeners.h"
#include "rpc/loop_executor.h"
#include "rpc/routes.h"
#include "rpc/transport.h"

namespace poold::rpc {

// Authenticates calls and hands each to its route. It lives as long as the process.
class Server {
 public:
  // Binds the listeners. From start() on, connections are accepted on `io`. Throws
  // std::runtime_error.
  Server(asio::io_context& io, service::Service& service, Controls controls,
         v1::GetHealthResponse facts, std::uint64_t keeper_id);

  void start();
  const std::vector<std::string>& addresses() const { return listeners_.addresses(); }
  std::string http_address() const { return http_.address(); }

  // Calls back, on the loop's thread, if that and the engine are alive. Thread-safe.
  void check_pulse(std::function<void()> alive);
  // These two wait for the loop's thread, and throw a Refusal. The first returns the secret.
  std::string create_token(v1::Token token);
  void revoke_token(const std::string& name);
  // Lets calls send what they have, ends them with this error, and returns. For io's thread.
  void close(const v1::Error& reason);

 private:
  // These run on the loop's thread.
  void on_call(std::unique_ptr<Stream> stream);
  Co<> dispatch(Call& call);
  void authenticate(Call& call);
  std::shared_ptr<const model::Caller> caller_for(const stored::SignIn& sign_in);
  std::shared_ptr<const model::Caller> caller_for(const LocalPeers::User& user) const;
  // These count a call until the result is dropped, or refuse it.
  Cleanup count_open_call();
  Cleanup count_call_of_user(const model::Caller& user, Span span);
  Cleanup count_http_call(const model::Caller& caller);
  void end_calls_of(std::uint64_t owner, const std::string& why);
  void end_calls_of_sign_in(const std::string& hash, const std::string& why);

  Listeners listeners_;
  HttpTransport http_;
  LocalPeers local_peers_;
  Routes routes_;
  const std::shared_ptr<const model::Caller> local_admin_;
  Loop loop_;
  LoopExecutor executor_{loop_};
  Timers timers_;
  Helpers helpers_{loop_};
  Tokens tokens_;
  SignIns sign_ins_;
  Services services_;
  std::unordered_map<Call*, std::shared_ptr<Call>> calls_;
  std::map<std::pair<std::uint64_t, Span>, std::uint64_t> calls_of_users_;  // By owner.
  std::map<std::uint64_t, std::size_t> http_calls_;                         // Likewise.
  std::optional<v1::Error> closing_;
  Intake intake_;
  std::optional<Transport> transport_;
};

}  // namespace poold::rpc
