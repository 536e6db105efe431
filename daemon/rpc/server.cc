#include "rpc/server.h"

#include <absl/strings/match.h>
#include <spdlog/spdlog.h>

namespace poold::rpc {
namespace {

using model::refuse;

// Enough that a long scan or two do not hold up the submissions' look-ups.
constexpr std::size_t kHelpers = 4;
constexpr auto kPatienceWithReaders = std::chrono::milliseconds(500);

Routes all_routes() {
  Routes routes;
  for (const auto add : {&add_submit_routes, &add_task_routes, &add_output_route, &add_pool_routes,
                         &add_daemon_routes, &add_standard_routes}) {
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
         caller.owner == 0 ? "the admin socket" : "the token " + caller.token.name(),
         word_for(caller.token.role()));
}

}  // namespace

Server::Server(asio::io_context& io, service::Service& service, Controls controls,
               v1::GetHealthResponse facts)
    : listeners_(io, *service.settings()),
      routes_(all_routes()),
      local_admin_(std::make_shared<model::Caller>(model::Caller::local_admin())),
      helpers_({.core = kHelpers, .max = kHelpers}, {.name = "helper", .spin = {}}),
      tokens_(service, loop_, timers_, std::bind_front(&Server::end_calls_of, this)),
      services_{service, loop_, timers_, helpers_, tokens_, std::move(controls), std::move(facts)} {
  helpers_.prestart();
  services_.facts.mutable_listen()->Assign(addresses().begin(), addresses().end());
  const auto settings = service.settings();
  transport_.emplace(
      loop_, settings->limits,
      listeners_.has_tcp() ? std::make_unique<CertificateWatcher>(*settings) : nullptr,
      [this](std::unique_ptr<Stream> stream) { on_call(std::move(stream)); });
}

void Server::start() {
  listeners_.start([this](int listener, int connection, bool is_tcp) {
    transport_->serve(listener, connection, is_tcp);
  });
}

void Server::on_call(std::unique_ptr<Stream> stream) {
  const auto call = std::make_shared<Call>(services_, std::move(stream));
  calls_.emplace(call.get(), call);
  call->start([this](Call& started) { return dispatch(started); },
              [this, key = call.get()] { calls_.erase(key); });
}

Co<> Server::dispatch(Call& call) {
  call.caller = authenticate(call.stream());
  const auto found = routes_.find(call.stream().method());
  if (found == routes_.end()) {
    refuse(v1::ERROR_REASON_UNKNOWN_METHOD, "this poold has no method {}", call.stream().method());
  }
  const Route& route = found->second;
  require_role(call, route.least_role);
  if (closing_) throw model::Refusal(*closing_);

  Cleanup counted;
  if (route.span == Span::kOpenEnded) {
    const std::uint64_t most = services_.service.settings()->limits.max_open_calls;
    if (services_.open_calls >= most)
      refuse(v1::ERROR_REASON_AT_LIMIT, "limits.max_open_calls ({}) is reached", most);
    ++services_.open_calls;
    counted = Cleanup([this] { --services_.open_calls; });
  }
  co_await route.body(call);
}

std::shared_ptr<const model::Caller> Server::authenticate(const Stream& stream) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string header(stream.metadata("authorization"));
  try {
    if (absl::StartsWithIgnoreCase(header, kScheme.data()))
      return tokens_.use(header.substr(kScheme.size()));
    if (!stream.is_local()) refuse(v1::ERROR_REASON_BAD_TOKEN, "a bearer token is needed over TCP");
    return local_admin_;
  } catch (const model::Refusal& refusal) {
    spdlog::warn("refused a call from {}: {}", stream.peer(), refusal.error().message());
    throw;
  }
}

void Server::end_calls_of(std::uint64_t owner, const std::string& why) {
  for (const auto& [key, call] : calls_) {
    if (!call->caller || call->caller->owner != owner) continue;
    call->abort(model::make_error(v1::ERROR_REASON_BAD_TOKEN, why));
  }
}

void Server::check_pulse(std::function<void()> alive) {
  loop_.post([this, alive = std::move(alive)] {
    services_.service.status();  // It needs the engine's lock.
    alive();
  });
}

void Server::close(const v1::Error& reason) {
  listeners_.close(/*remove_sockets=*/reason.reason() == v1::ERROR_REASON_STOPPING);
  loop_.post([this, reason] {
    closing_ = reason;
    for (const auto& [key, call] : calls_) call->end_when_idle(reason);
  });
  transport_->shut_down(kPatienceWithReaders);
}

}  // namespace poold::rpc
