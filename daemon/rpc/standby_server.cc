#include "rpc/standby_server.h"

#include <asio/post.hpp>

#include "grpc/health/v1/health.pb.h"
#include "model/refusal.h"
#include "rpc/auth/sign_ins.h"
#include "rpc/auth/tokens.h"
#include "rpc/serving.h"

namespace poold::rpc {
namespace {

constexpr std::string_view kGetHealthMethod = "/poold.v1.DaemonService/GetHealth";
constexpr std::string_view kReloadMethod = "/poold.v1.DaemonService/Reload";
constexpr std::string_view kRestartMethod = "/poold.v1.DaemonService/Restart";
constexpr std::string_view kCheckMethod = "/grpc.health.v1.Health/Check";
constexpr std::string_view kWatchMethod = "/grpc.health.v1.Health/Watch";

// The first may have been read from the store before the call came.
constexpr int kUpdatesToLearnToken = 2;
constexpr auto kPatienceWithCallers = std::chrono::milliseconds(200);

bool is_about_this_server(std::string_view method) {
  return method == kGetHealthMethod || method == kReloadMethod || method == kRestartMethod ||
         method == kCheckMethod || method == kWatchMethod;
}

}  // namespace

StandbyServer::StandbyServer(asio::io_context& io, const config::Settings& settings,
                             v1::GetHealthResponse facts, std::uint64_t keeper_id, Restart restart)
    : io_(io),
      listeners_(io, settings),
      http_(settings, keeper_id),
      local_peers_(io, /*expects_users=*/!settings.users.socket.empty()),
      facts_(std::move(facts)),
      restart_(std::move(restart)),
      intake_(loop_, settings.limits, certificate_watcher_for(settings, listeners_, http_),
              std::bind_front(&StandbyServer::on_call, this)) {
  facts_.mutable_listen()->Assign(addresses().begin(), addresses().end());
  facts_.set_status("NOT_SERVING");
  facts_.set_standby(true);
  facts_.set_http_listen(http_.address());
  transport_.emplace(intake_);
}

void StandbyServer::start() {
  http_.start(intake_);
  accept_connections(listeners_, local_peers_, *transport_);
}

void StandbyServer::update(StoreView view) {
  loop_.post([this, view = std::move(view)]() mutable {
    view_ = std::move(view);
    for (const CallPtr& call : std::exchange(awaiting_tokens_, {})) {
      ++call->updates_waited;
      if (!call->is_finished) answer(call);
    }
  });
}

void StandbyServer::close(bool remove_sockets) {
  listeners_.close(remove_sockets);
  transport_->shut_down(kPatienceWithCallers);
  http_.shut_down(kPatienceWithCallers);
}

void StandbyServer::on_call(std::unique_ptr<Stream> stream) {
  const auto call = std::make_shared<OpenCall>(OpenCall{std::move(stream)});
  calls_.emplace(call.get(), call);
  call->stream->listen([this, key = call.get()](Stream::Event event) { on_event(*key, event); });
  answer(call);
}

void StandbyServer::on_event(OpenCall& call, Stream::Event event) {
  if (event == Stream::Event::kClosed) return void(calls_.erase(&call));
  if (event == Stream::Event::kRead && !call.is_finished) report_health(call);
  call.is_writing &= event != Stream::Event::kWritten;
  call.is_cancelled |=
      event == Stream::Event::kCancelled || event == Stream::Event::kNothingMoreToRead;
  if (call.is_cancelled && !call.is_writing) finish(call, nullptr);
}

void StandbyServer::finish(OpenCall& call, const google::protobuf::Message* response,
                           const v1::Error* error) {
  if (!std::exchange(call.is_finished, true)) call.stream->finish(response, error);
}

// Whether a token is good for anything else is for the leader to say.
void StandbyServer::answer(const CallPtr& call) try {
  const std::optional<v1::Token> caller = identify(*call->stream);
  const bool is_mine = is_about_this_server(call->stream->method());
  if (!is_mine || (!caller && !view_.is_current)) {
    throw model::Refusal(not_leader(/*may_know_more=*/caller.has_value()));
  }
  if (caller) return answer_known(call, *caller);
  if (call->updates_waited < kUpdatesToLearnToken) return awaiting_tokens_.push_back(call);
  model::refuse(v1::ERROR_REASON_BAD_TOKEN, "the token is unknown, revoked or expired");
} catch (const model::Refusal& refusal) {
  finish(*call, nullptr, &refusal.error());
}

std::optional<v1::Token> StandbyServer::identify(const Stream& stream) {
  const std::optional<std::string> secret = bearer_secret_of(stream);
  // A page is not to take its sign-in for ended, as this server may soon lead again.
  if (secret ? is_of_sign_in(*secret) : stream.is_http() && stream.method() == kSignInMethod)
    throw model::Refusal(not_leader(/*may_know_more=*/false));
  if (secret) {
    const auto found = view_.tokens.find(hash_of_secret(*secret));
    if (found == view_.tokens.end() || has_expired(found->second)) return {};
    return found->second;
  }
  if (!stream.is_local()) {
    model::refuse(v1::ERROR_REASON_BAD_TOKEN, "a bearer token is needed over TCP");
  }
  v1::Token local;
  local.set_role(local_peers_.identify(stream.connection()) ? v1::ROLE_SUBMITTER : v1::ROLE_ADMIN);
  return local;
}

void StandbyServer::answer_known(const CallPtr& call, const v1::Token& caller) {
  const std::string& method = call->stream->method();
  if (caller.role() == v1::ROLE_NODE) {
    model::refuse(v1::ERROR_REASON_NOT_PERMITTED, "a node's token can only join");
  }
  if (method == kGetHealthMethod) return call->stream->read();
  if (method == kReloadMethod || method == kRestartMethod) {
    if (caller.role() == v1::ROLE_ADMIN && caller.pools().empty()) return restart(call);
    model::refuse(v1::ERROR_REASON_NOT_PERMITTED, "this needs an admin of every pool");
  }
  // It stays so, as a server that takes over is another process.
  grpc::health::v1::HealthCheckResponse health;
  health.set_status(grpc::health::v1::HealthCheckResponse::NOT_SERVING);
  if (method == kCheckMethod) return finish(*call, &health);
  call->is_writing = true;
  call->stream->write(health);
}

void StandbyServer::report_health(OpenCall& call) const try {
  v1::GetHealthRequest request;
  call.stream->parse(request);
  if (request.of_leader()) throw model::Refusal(not_leader(/*may_know_more=*/true));
  v1::GetHealthResponse health = facts_;
  health.set_reason(not_leader(/*may_know_more=*/true).message());
  health.set_leader(as_message(view_.leader));
  for (const std::string& warning : view_.warnings) health.add_warnings(as_message(warning));
  finish(call, &health);
} catch (const model::Refusal& refusal) {
  finish(call, nullptr, &refusal.error());
}

// A standby has nothing that a restart would disturb, so that is also how it reloads.
void StandbyServer::restart(const CallPtr& call) {
  asio::post(io_, [this, call = call]() mutable {
    std::optional<v1::Error> error;
    try {
      restart_();
    } catch (const std::invalid_argument& failure) {
      error = model::make_error(v1::ERROR_REASON_INVALID_REQUEST, failure.what());
    } catch (const std::runtime_error& failure) {
      error = model::make_error(v1::ERROR_REASON_WRONG_STATE, failure.what());
    }
    loop_.post([this, call = std::move(call), error] {
      if (error) return finish(*call, nullptr, &*error);
      v1::RestartResponse restarted;
      restarted.set_server_pid(facts_.server_pid());
      if (call->stream->method() == kRestartMethod) return finish(*call, &restarted);
      v1::ReloadResponse reloaded;
      reloaded.add_warnings("this server stands by; to change the fleet, reload the leader");
      finish(*call, &reloaded);
    });
  });
}

// Only those with a token hear what is wrong with the database.
v1::Error StandbyServer::not_leader(bool may_know_more) const {
  const bool is_told = may_know_more || view_.is_current;
  v1::Error error = model::make_error(
      v1::ERROR_REASON_NOT_LEADER,
      "this server stands by; " + (is_told ? view_.reason : std::string("no leader is known")));
  error.set_leader(as_message(view_.leader));
  return error;
}

}  // namespace poold::rpc
