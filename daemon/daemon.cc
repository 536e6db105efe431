#include "daemon.h"

#include <spdlog/spdlog.h>

#include <asio/post.hpp>

#include "keeper/channel.h"
#include "model/refusal.h"
#include "store/sqlite_store.h"

namespace poold {
namespace {

using namespace std::chrono_literals;
using model::Clock;

// How long a restart waits for the work that cannot outlive this server.
constexpr Duration kRestartGrace = 2s;

v1::GetHealthResponse facts_about(const keeper::Welcome& keeper) {
  v1::GetHealthResponse facts;
  facts.set_version(POOLD_VERSION);
  facts.set_server_pid(getpid());
  facts.set_keeper_pid(getppid());
  facts.set_cgroups(keeper.cgroups());
  facts.set_memory_limits(keeper.memory_limits());
  set_time(facts.mutable_start_time(), Duration(wall_clock_now()));
  return facts;
}

}  // namespace

Daemon::Daemon(Startup& startup, const config::Settings& settings, node::LocalNode& node)
    : Role(startup, settings.state_dir, node) {
  store_ = store::open_sqlite(settings.state_dir);
  service_.emplace(settings, *store_, node, [this] { asio::post(io_, [this] { stop(1); }); });

  v1::GetHealthResponse facts = facts_about(node.welcome());
  if (!settings.metrics_listen.empty()) {
    facts.set_metrics_listen(metrics_.emplace(*service_, settings.metrics_listen).address());
  }
  server_.emplace(io_, *service_,
                  rpc::Controls{[this] { return reload(); }, [this] { request_restart(); },
                                [this](v1::GetHealthResponse& health) { add_health(health); }},
                  facts);
}

void Daemon::start() {
  if (stop_requests() == 0) service_->begin_serving();
  server_->start();
  keeper_monitor_.start([this] {
    keeper::ToKeeper probe;
    probe.mutable_peek()->mutable_key();
    node_.tell_keeper(probe);
  });
  spdlog::info("poold {} is listening on {}", POOLD_VERSION, fmt::join(server_->addresses(), ", "));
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
  for (const auto& warnings : {startup_.warnings(), keeper_monitor_.warnings()}) {
    for (const std::string& warning : warnings) health.add_warnings(as_message(warning));
  }
}

// Refuses a restart that could not bring up the server and the settings now on disk.
void Daemon::request_restart() {
  const config::Settings wanted = startup_.load_checked();
  if (wanted.state_dir != service_->settings()->state_dir) {
    throw std::invalid_argument(
        "state_dir cannot change in a restart; stop the daemon and start it");
  }
  if (is_node(wanted)) {
    throw std::invalid_argument("a server cannot become a node in a restart; stop it and start it");
  }
  try {
    rpc::check_new_addresses(*service_->settings(), wanted);
    startup_.check_next_server();
  } catch (const std::runtime_error& error) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "not restarted: {}", error.what());
  }
  asio::post(io_, [this] {
    if (phase_ != Phase::kServing) return;
    phase_ = Phase::kBeforeRestart;
    if (const std::size_t calls = service_->drain_worker_calls()) {
      spdlog::info("restarting once {} calls of warm workers have ended", calls);
    }
    await_worker_calls();
  });
}

// Warm workers end with the server, and no call of theirs is to be interrupted.
void Daemon::await_worker_calls() {
  if (phase_ != Phase::kBeforeRestart) return;
  if (service_->drain_worker_calls() > 0) return poll([this] { await_worker_calls(); });
  wind_down(Phase::kRestarting, kRestartGrace);
}

void Daemon::begin_stop() { wind_down(Phase::kStopping, service_->settings()->stop_grace); }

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
    _exit(keeper::kRestartStatus);
  }
  server_->close(model::make_error(v1::ERROR_REASON_STOPPING, "the daemon is stopping"));
  exit_for_good();
}

}  // namespace poold
