#include "rpc/server.h"

#include <spdlog/spdlog.h>

#include <future>

#include "rpc/http/connect_codecs.h"
#include "rpc/serving.h"

namespace poold::rpc {
namespace {

using model::refuse;

constexpr auto kPatienceWithReaders = std::chrono::milliseconds(500);
// One local user may have this part of limits.max_open_calls.
constexpr std::uint64_t kUsersToFillOpenCalls = 4;
// Even a brief call stays open while its client sends nothing.
constexpr std::uint64_t kMostBriefCallsOfUser = 1000;
// Each takes a connection, and one caller must leave the others some.
constexpr std::size_t kMostHttpCallsOfCaller = HttpTransport::kMostConnections / 4;

Routes all_routes() {
  Routes routes;
  for (const auto add :
       {&add_submit_routes, &add_task_routes, &add_history_routes, &add_output_route,
        &add_pool_routes, &add_node_routes, &add_schedule_routes, &add_daemon_routes,
        &add_console_routes, &add_activity_routes, &add_standard_routes, &add_join_route}) {
    add(routes);
  }
  return routes;
}

// Viewer, submitter and admin each include those before. The node role stands apart.
bool includes(v1::Role held, v1::Role needed) {
  return held == v1::ROLE_NODE || needed == v1::ROLE_NODE ? held == needed : held >= needed;
}

void require_role(const Call& call, v1::Role needed) {
  const model::Caller& caller = *call.caller;
  if (includes(caller.token.role(), needed)) return;
  call.log_action("was refused " + call.stream().method());
  refuse(v1::ERROR_REASON_NOT_PERMITTED, "this needs the {} role, and {} has {}", word_for(needed),
         caller.describe(), word_for(caller.token.role()));
}

template <class Function>
auto call_on(Loop& loop, Function function) {
  const auto task = std::make_shared<std::packaged_task<decltype(function())()>>(function);
  auto result = task->get_future();
  loop.post([task] { (*task)(); });
  return result.get();
}

}  // namespace

Server::Server(asio::io_context& io, service::Service& service, Controls controls,
               v1::GetHealthResponse facts, std::uint64_t keeper_id)
    : listeners_(io, *service.settings()),
      http_(*service.settings(), keeper_id),
      local_peers_(io, /*expects_users=*/!service.settings()->users.socket.empty()),
      routes_(all_routes()),
      local_admin_(std::make_shared<model::Caller>(model::Caller::local_admin())),
      tokens_(service, loop_, timers_, std::bind_front(&Server::end_calls_of, this)),
      sign_ins_(service.settings()->state_dir, keeper_id, http_.address(), loop_, timers_,
                std::bind_front(&Server::end_calls_of_sign_in, this)),
      services_{service,         loop_,     timers_,
                helpers_,        executor_, tokens_,
                sign_ins_,       http_,     std::move(controls),
                std::move(facts)},
      intake_(loop_, service.settings()->limits,
              certificate_watcher_for(*service.settings(), listeners_, http_),
              std::bind_front(&Server::on_call, this)) {
  services_.facts.mutable_listen()->Assign(addresses().begin(), addresses().end());
  transport_.emplace(intake_);
}

void Server::start() {
  http_.start(intake_);
  accept_connections(listeners_, local_peers_, *transport_);
}

void Server::on_call(std::unique_ptr<Stream> stream) {
  const auto call = std::make_shared<Call>(services_, std::move(stream));
  calls_.emplace(call.get(), call);
  call->start([this](Call& started) { return dispatch(started); },
              [this, key = call.get()] { calls_.erase(key); });
}

Co<> Server::dispatch(Call& call) {
  if (call.stream().is_http() && call.stream().method() == kSignInMethod) {
    if (closing_) throw model::Refusal(*closing_);
    co_await routes_.at(call.stream().method()).body(call);
    co_return;
  }
  authenticate(call);
  const auto found = routes_.find(call.stream().method());
  if (found == routes_.end()) {
    refuse(v1::ERROR_REASON_UNKNOWN_METHOD, "this poold has no method {}", call.stream().method());
  }
  const Route& route = found->second;
  require_role(call, route.least_role);
  if (call.stream().is_http()) require_fit_for_http(call.stream().method());
  if (closing_) throw model::Refusal(*closing_);

  const Cleanup of_user =
      call.caller->uid ? count_call_of_user(*call.caller, route.span) : Cleanup();
  const Cleanup over_http = call.stream().is_http() ? count_http_call(*call.caller) : Cleanup();
  const Cleanup of_all = route.span == Span::kOpenEnded ? count_open_call() : Cleanup();
  co_await route.body(call);
}

Cleanup Server::count_open_call() {
  const std::uint64_t most = services_.service.settings()->limits.max_open_calls;
  if (services_.open_calls >= most)
    refuse(v1::ERROR_REASON_AT_LIMIT, "limits.max_open_calls ({}) is reached", most);
  ++services_.open_calls;
  return Cleanup([this] { --services_.open_calls; });
}

Cleanup Server::count_call_of_user(const model::Caller& user, Span span) {
  const std::uint64_t share =
      services_.service.settings()->limits.max_open_calls / kUsersToFillOpenCalls;
  const std::uint64_t most =
      span == Span::kBrief ? kMostBriefCallsOfUser : std::max<std::uint64_t>(share, 1);
  std::uint64_t& count = calls_of_users_[{user.owner, span}];
  if (count >= most) {
    refuse(v1::ERROR_REASON_AT_LIMIT, "{} has {} calls open, which is the most for one user",
           user.describe(), count);
  }
  ++count;
  return Cleanup([&count] { --count; });
}

Cleanup Server::count_http_call(const model::Caller& caller) {
  std::size_t& count = http_calls_[caller.owner];
  if (count >= kMostHttpCallsOfCaller) {
    refuse(v1::ERROR_REASON_AT_LIMIT,
           "{} has {} calls open over HTTP, which is the most for one caller", caller.describe(),
           count);
  }
  ++count;
  return Cleanup([&count] { --count; });
}

void Server::authenticate(Call& call) try {
  const Stream& stream = call.stream();
  const std::optional<std::string> secret = bearer_secret_of(stream);
  if (secret && is_of_sign_in(*secret)) {
    call.sign_in = hash_of_secret(*secret);
    call.caller = caller_for(sign_ins_.find(call.sign_in));
  } else if (secret) {
    call.caller = tokens_.use(*secret);
  } else if (stream.is_local()) {
    const std::optional<LocalPeers::User> user = local_peers_.identify(stream.connection());
    call.caller = user ? caller_for(*user) : local_admin_;
  } else {
    refuse(v1::ERROR_REASON_BAD_TOKEN, "a bearer token is needed over TCP");
  }
} catch (const model::Refusal& refusal) {
  spdlog::warn("refused a call from {}: {}", call.stream().peer(), refusal.error().message());
  throw;
}

// By what its maker may do now.
std::shared_ptr<const model::Caller> Server::caller_for(const stored::SignIn& sign_in) {
  if (sign_in.owner() == 0) return local_admin_;
  if (!sign_in.has_uid()) return tokens_.use(sign_in.name(), sign_in.owner());
  if (services_.service.settings()->users.socket.empty())
    refuse(v1::ERROR_REASON_BAD_TOKEN, "the daemon no longer serves local users");
  return caller_for(LocalPeers::User{sign_in.uid(), sign_in.name()});
}

std::shared_ptr<const model::Caller> Server::caller_for(const LocalPeers::User& user) const {
  // A relay that runs as root, such as a forwarded port, would give root to all who reach it.
  if (user.uid == 0) {
    refuse(v1::ERROR_REASON_NOT_PERMITTED,
           "the users' socket does not serve root, who has the admin socket");
  }
  return std::make_shared<model::Caller>(
      model::Caller::local_user(user.name, user.uid, services_.service.settings()->users.pools));
}

void Server::end_calls_of(std::uint64_t owner, const std::string& why) {
  for (const auto& [key, call] : calls_) {
    if (!call->caller || call->caller->owner != owner) continue;
    call->abort(model::make_error(v1::ERROR_REASON_BAD_TOKEN, why));
  }
}

void Server::end_calls_of_sign_in(const std::string& hash, const std::string& why) {
  for (const auto& [key, call] : calls_) {
    if (call->sign_in == hash) call->abort(model::make_error(v1::ERROR_REASON_BAD_TOKEN, why));
  }
}

void Server::check_pulse(std::function<void()> alive) {
  loop_.post([this, alive = std::move(alive)] {
    services_.service.status();  // It needs the engine's lock.
    alive();
  });
}

std::string Server::create_token(v1::Token token) {
  return call_on(loop_, [&] { return tokens_.create(token); });
}

void Server::revoke_token(const std::string& name) {
  call_on(loop_, [&] { tokens_.revoke(name); });
}

void Server::close(const v1::Error& reason) {
  listeners_.close(/*remove_sockets=*/reason.reason() == v1::ERROR_REASON_STOPPING);
  loop_.post([this, reason] {
    closing_ = reason;
    for (const auto& [key, call] : calls_) call->end_when_idle(reason);
  });
  transport_->shut_down(kPatienceWithReaders);
  http_.shut_down(kPatienceWithReaders);
}

}  // namespace poold::rpc
