#include "daemon.h"

#include <spdlog/spdlog.h>

#include <asio/post.hpp>

#include "common/version.h"
#include "keeper/channel.h"
#include "model/refusal.h"
#include "rpc/auth/certificate.h"
#include "store/sqlite_store.h"

namespace poold {
namespace {

using namespace std::chrono_literals;
using model::Clock;

// How long a restart waits for the work that cannot outlive this server.
constexpr Duration kRestartGrace = 2s;

}  // namespace

Daemon::Daemon(Startup& startup, const config::Settings& settings, node::LocalNode& node,
               failover::Leadership* leadership)
    : Role(startup, settings.state_dir, node), leadership_(leadership) {
  if (leadership == nullptr) store_ = store::open_sqlite(settings.state_dir);
  service_.emplace(
      settings, leadership != nullptr ? leadership->store() : *store_, node,
      [this] { asio::post(io_, [this] { stop(1); }); }, leadership);

  v1::GetHealthResponse facts = health_facts();
  if (!settings.metrics_listen.empty()) {
    facts.set_metrics_listen(metrics_.emplace(*service_, settings.metrics_listen).address());
  }
  server_.emplace(io_, *service_,
                  rpc::Controls{[this] { return reload(); }, [this] { request_restart(); },
                                [this](v1::GetHealthResponse& health) { add_health(health); }},
                  facts, node.facts().keeper_id);
  launchers_.emplace(launcher::Host{*service_, server_->addresses(),
                                    rpc::certificate_for_clients(settings),
                                    environment_or(keeper::kKeeperPathVariable, "poold"),
                                    std::bind_front(&rpc::Server::create_token, &*server_),
                                    std::bind_front(&rpc::Server::revoke_token, &*server_)});
}

void Daemon::start() {
  if (leadership_ != nullptr) leadership_->finish_takeover(*service_);
  if (stop_requests() == 0) service_->begin_serving();
  server_->start();
  keeper_monitor_.start([this] { probe_keeper(); });
  launchers_->apply_settings();
  spdlog::info("poold {} is listening on {}", release_version(),
               fmt::join(server_->addresses(), ", "));
  announce_ready(*service_->settings());
}

void Daemon::check_pulse(std::function<void()> alive) { server_->check_pulse(std::move(alive)); }

std::string Daemon::status_line() {
  const service::Status status = service_->status();
  return fmt::format("{} running, {} queued, {} waiting", status.running, status.queued,
                     status.waiting);
}

v1::ReloadResponse Daemon::reload() {
  const std::lock_guard lock(reload_mutex_);
  try {
    const config::Settings settings = startup_.load_checked();
    v1::ReloadResponse report = service_->reload(settings);
    if (leadership_ != nullptr) leadership_->share_settings(*service_);
    launchers_->apply_settings();
    startup_.reloaded(settings, /*is_all_in_force=*/report.needs_restart().empty());
    spdlog::info("reloaded the configuration");
    for (const std::string& key : report.needs_restart())
      spdlog::warn("the change to {} needs a restart", key);
    for (const std::string& pool : report.differing_pools())
      spdlog::info("pool {} keeps the settings that the API gave it", pool);
    return report;
  } catch (const std::exception& error) {
    spdlog::error("the configuration was not reloaded: {}", error.what());
    throw;
  }
}

void Daemon::reload_and_log() {
  try {
    reload();
  } catch (const std::exception&) {  // Logged, and there is nobody else to tell.
  }
}

void Daemon::add_health(v1::GetHealthResponse& health) const {
  if (health.reason().empty()) health.set_reason(keeper_monitor_.why_stuck());
  for (const auto& warnings :
       {startup_.warnings(), keeper_monitor_.warnings(), launchers_->warnings()}) {
    for (const std::string& warning : warnings) health.add_warnings(as_message(warning));
  }
  if (leadership_ != nullptr) leadership_->add_health(health);
}

void Daemon::request_restart() {
  check_restart(*service_->settings(), server_->http_address());
  asio::post(io_, [this] { begin_restart(); });
}

void Daemon::begin_restart() {
  if (phase_ != Phase::kServing) return;
  phase_ = Phase::kBeforeRestart;
  if (const std::size_t calls = service_->drain_worker_calls()) {
    spdlog::info("restarting once {} calls of warm workers have ended", calls);
  }
  await_worker_calls();
}

// Warm workers end with the server, and no call of theirs is to be interrupted.
void Daemon::await_worker_calls() {
  if (phase_ != Phase::kBeforeRestart) return;
  const bool may_wait = Clock::now() < restart_by_ && stop_requests() < 2;
  if (service_->drain_worker_calls() > 0 && may_wait) return poll([this] { await_worker_calls(); });
  wind_down(Phase::kRestarting, kRestartGrace);
}

// The fleet must not wait for this machine's commands. So if another server can take over, this one
// restarts, and the next process finishes them as a node of the new leader.
void Daemon::begin_stop() {
  const Duration grace = service_->settings()->stop_grace;
  if (leadership_ == nullptr || !leadership_->has_standby()) {
    return wind_down(Phase::kStopping, grace);
  }
  spdlog::info("stopping; another server is to take over");
  restart_by_ = Clock::now() + grace;
  begin_restart();
}

void Daemon::wind_down(Phase phase, Duration grace) {
  phase_ = phase;
  interrupt_at_ = Clock::now() + grace;
  give_up_at_.reset();
  service_->freeze(/*to_restart=*/phase == Phase::kRestarting);
  if (phase == Phase::kRestarting) {
    spdlog::info("restarting");
  } else if (const std::size_t running = service_->tasks_in_flight()) {
    spdlog::info("stopping; {} running tasks have {} to finish, or until a second signal", running,
                 format_duration(grace));
  }
  asio::post(io_, [this] { await_running_tasks(); });
}

void Daemon::await_running_tasks() {
  const Clock::time_point now = Clock::now();
  if (!give_up_at_ && (now >= interrupt_at_ || stop_requests() >= 2)) {
    service_->interrupt_tasks_in_flight();
    give_up_at_ =
        now + kLastPatience + (phase_ == Phase::kStopping ? service_->settings()->kill_grace : 0s);
  }
  const bool is_over = service_->is_frozen() && service_->tasks_in_flight() == 0;
  if (is_over || (give_up_at_ && now >= *give_up_at_) || stop_requests() >= 3) exit();
  poll([this] { await_running_tasks(); });
}

void Daemon::exit() {
  service_->close_store();
  if (phase_ == Phase::kRestarting) {
    server_->close(model::make_error(v1::ERROR_REASON_RESTARTING, "the server is restarting"));
    if (leadership_ != nullptr && stop_requests() > 0) leadership_->resign();
    _exit(keeper::kRestartStatus);
  }
  server_->close(model::make_error(v1::ERROR_REASON_STOPPING, "the daemon is stopping"));
  if (leadership_ != nullptr) leadership_->resign();
  exit_for_good();
}

}  // namespace poold
