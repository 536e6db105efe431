#include "standby.h"

#include <spdlog/spdlog.h>

#include <asio/post.hpp>

#include "common/text.h"
#include "common/version.h"
#include "failover/identity.h"
#include "keeper/channel.h"
#include "keeper/log_sink.h"

namespace poold {

Standby::Standby(Startup& startup, const config::Settings& settings, node::LocalNode& node,
                 failover::Candidate& candidate)
    : NodeDaemon(startup, settings, node),
      leader_watcher_(candidate, settings),
      metrics_(settings.metrics_listen.empty()
                   ? nullptr
                   : std::make_unique<metrics::Exporter>(settings.metrics_listen)),
      server_(io_, settings, facts(candidate), node.facts().keeper_id,
              [this] { request_restart(); }) {}

v1::GetHealthResponse Standby::facts(const failover::Candidate& candidate) const {
  v1::GetHealthResponse health = health_facts();
  health.set_store(as_message(candidate.database().name()));
  if (metrics_) health.set_metrics_listen(metrics_->address());
  for (const std::string_view name : config::handler_names(settings_)) {
    health.add_handlers(std::string(name));
  }
  for (const std::string& warning : startup_.warnings()) health.add_warnings(as_message(warning));
  return health;
}

void Standby::start() {
  server_.start();
  spdlog::info("poold {} is listening on {}", release_version(),
               fmt::join(server_.addresses(), ", "));
  announce_ready(settings_);
  probe_keeper();
}

// Until the keeper knows that this server was ready, it would take an exit for a failed start.
void Standby::on_keeper_answer() {
  if (std::exchange(is_watching_, true)) return;
  leader_watcher_.start({
      .polled =
          [this](const rpc::StoreView& view) {
            server_.update(view);
            asio::post(io_, [this, view] { follow(view); });
          },
      .won =
          [this] {
            spdlog::info("taking over");
            asio::post(io_, [this] { restart(); });
          },
  });
}

void Standby::follow(const rpc::StoreView& view) {
  reason_ = view.reason;
  const bool has_been_node = !settings_.node.no_work || !node_.held().empty();
  if (!has_been_node || view.leader.empty() || view.leader == leader_) return;
  leader_ = view.leader;
  config::Settings as_node = settings_;
  as_node.join = failover::join_for(settings_, leader_);
  loop_.post([this, as_node] {
    uplink_.leave();
    uplink_.reload(as_node);
  });
}

std::string Standby::status_line() {
  return fmt::format("{} running; standing by; {}", status().holdings.running, printable(reason_));
}

void Standby::begin_stop() {
  leader_watcher_.withdraw();
  NodeDaemon::begin_stop();
}

void Standby::reload_and_log() {
  try {
    request_restart();
  } catch (const std::exception& error) {
    spdlog::error("the configuration was not reloaded: {}", error.what());
  }
}

void Standby::request_restart() {
  check_restart(settings_, server_.http_address());
  if (stop_requests() > 0) throw std::runtime_error("the daemon is stopping");
  spdlog::info("restarting");
  asio::post(io_, [this] { restart(); });
}

void Standby::restart() {
  server_.close(/*remove_sockets=*/false);
  flush_log();
  _exit(keeper::kRestartStatus);
}

}  // namespace poold
