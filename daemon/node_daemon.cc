#include "node_daemon.h"

#include <spdlog/spdlog.h>

#include <asio/post.hpp>
#include <future>

#include "common/version.h"
#include "keeper/channel.h"
#include "keeper/log_sink.h"

namespace poold {

using model::Clock;

NodeDaemon::NodeDaemon(Startup& startup, const config::Settings& settings, node::LocalNode& node)
    : Role(startup, settings.state_dir, node),
      settings_(settings),
      uplink_(executor_, std::bind_front(&rpc::Dialer::dial, &dialer_), node, settings) {
  if (!node.has_leases()) {
    throw std::runtime_error(
        fmt::format("to join needs a newer keeper; {}", keeper::kHowToRenewKeeper));
  }
  node.prepare(settings);
}

void NodeDaemon::start() {
  spdlog::info("poold {} is joining {}", release_version(),
               fmt::join(settings_.join.addresses, ", "));
  loop_.post([this] {
    uplink_.start([this](const std::string& refusal) {
      asio::post(io_, [this, refusal] { on_first_round(refusal); });
    });
  });
  // A later process may hold commands, and never exits because of the server.
  if (!startup_.is_first()) on_first_round({});
}

// A server that is only away may yet come, so the node is ready and keeps trying.
void NodeDaemon::on_first_round(const std::string& refusal) {
  if (std::exchange(is_ready_, true)) return;
  if (!refusal.empty()) startup_.fail("giving up: " + refusal, 1);
  announce_ready(settings_);
}

void NodeDaemon::check_pulse(std::function<void()> alive) { loop_.post(std::move(alive)); }

fleet::Uplink::Status NodeDaemon::status() {
  const auto status = std::make_shared<std::promise<fleet::Uplink::Status>>();
  loop_.post([this, status] { status->set_value(uplink_.status()); });
  return status->get_future().get();
}

std::string NodeDaemon::status_line() {
  const fleet::Uplink::Status now = status();
  return fmt::format("{} running; {}", now.holdings.running, now.text);
}

void NodeDaemon::reload_and_log() {
  if (is_restarting_ || stop_requests() > 0) return;
  try {
    reload();
  } catch (const std::exception& error) {
    spdlog::error("the configuration was not reloaded: {}", error.what());
  }
}

// A node has no socket to be told through, so a reload is also how it takes up a new program.
void NodeDaemon::reload() {
  config::Settings wanted = startup_.load_checked();
  if (wanted.state_dir != settings_.state_dir || !is_node(wanted) ||
      wanted.node.name != settings_.node.name) {
    throw std::invalid_argument(
        "to change a node's name or state_dir, or make it a server, stop it and start it");
  }
  if (is_ready_ && startup_.is_server_outdated()) {
    try {
      startup_.check_next_server();
      return begin_restart();
    } catch (const std::runtime_error& error) {
      spdlog::error("not restarted: {}", error.what());
    }
  }
  node_.prepare(wanted);
  settings_ = std::move(wanted);
  startup_.reloaded(settings_, /*is_all_in_force=*/true);
  loop_.post([this, settings = settings_] { uplink_.reload(settings); });
  spdlog::info("reloaded the configuration");
}

void NodeDaemon::begin_restart() {
  is_restarting_ = true;
  grace_ends_at_ = Clock::now() + settings_.stop_grace;
  loop_.post([this] { uplink_.leave(); });
  spdlog::info("restarting as the program on disk, once the calls in flight have ended");
  await_calls();
}

// The keeper holds the commands and their results. Calls end with this process.
void NodeDaemon::await_calls() {
  if (stop_requests() > 0) return;
  const fleet::Uplink::Status now = status();
  const bool is_done = now.holdings.calls == 0 && (now.is_dismissed || !now.is_joined);
  if (!is_done && Clock::now() < grace_ends_at_) return poll([this] { await_calls(); });
  flush_log();
  _exit(keeper::kRestartStatus);
}

void NodeDaemon::begin_stop() {
  grace_ends_at_ = Clock::now() + settings_.stop_grace;
  loop_.post([this] { uplink_.leave(); });
  if (const std::size_t running = status().holdings.running) {
    spdlog::info("stopping; {} running tasks have {} to finish, or until a second signal", running,
                 format_duration(settings_.stop_grace));
  }
  poll([this] { await_attempts(); });
}

void NodeDaemon::await_attempts() {
  const fleet::Uplink::Status uplink = status();
  const Clock::time_point now = Clock::now();
  if (!give_up_at_ && (now >= grace_ends_at_ || stop_requests() >= 2)) {
    loop_.post([this] { uplink_.interrupt(); });
    give_up_at_ = now + uplink.kill_grace + kLastPatience;
  }
  const std::size_t held = uplink.holdings.attempts;
  const bool is_done = held == 0 && (uplink.is_dismissed || !uplink.is_joined);
  // A server that is still giving orders may be reading a large output.
  const bool is_hopeless =
      give_up_at_ && now >= std::max(*give_up_at_, uplink.last_order + kLastPatience);
  if (!is_done && !is_hopeless && stop_requests() < 3) return poll([this] { await_attempts(); });
  if (held > 0) spdlog::warn("the ends of {} attempts have not reached the server", held);
  close();
  exit_for_good();
}

}  // namespace poold
