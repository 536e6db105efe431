#include "role.h"

#include <spdlog/spdlog.h>

#include <asio/post.hpp>
#include <csignal>

#include "api/values.h"
#include "common/version.h"
#include "keeper/ledger.h"
#include "keeper/log_sink.h"
#include "model/refusal.h"
#include "rpc/listeners.h"

namespace poold {
namespace {

constexpr Duration kPollInterval = std::chrono::milliseconds(10);
constexpr Duration kStatusInterval = std::chrono::seconds(2);

}  // namespace

Role::Role(Startup& startup, const std::filesystem::path& state_dir, node::LocalNode& node)
    : startup_(startup),
      node_(node),
      keeper_monitor_(node.welcome().version()),
      signals_(io_, SIGTERM, SIGINT, SIGHUP) {
  node.listen_to_keeper({
      .order =
          [this](const keeper::ToServer& order) {
            asio::post(io_, [this, order] { obey(order); });
          },
      .answer =
          [this](const keeper::Output& answer) {
            keeper_monitor_.answered(answer);
            asio::post(io_, [this] { on_keeper_answer(); });
          },
      .lost =
          [state_dir] {
            spdlog::error("the keeper has died; killing its commands and exiting");
            keeper::Ledger::sweep(state_dir);
            _exit(1);
          },
  });
}

void Role::run() {
  stop(node_.welcome().stop_requests());
  start();
  await_signal();
  if (!environment_or("NOTIFY_SOCKET").empty()) report_status();
  for (;;) io_.run();
}

v1::GetHealthResponse Role::health_facts() const {
  v1::GetHealthResponse facts;
  facts.set_version(release_version());
  facts.set_server_pid(getpid());
  facts.set_keeper_pid(getppid());
  facts.set_cgroups(node_.welcome().cgroups());
  facts.set_memory_limits(node_.welcome().memory_limits());
  set_time(facts.mutable_start_time(), Duration(wall_clock_now()));
  return facts;
}

void Role::check_restart(config::Settings present, const std::string& http_address) const {
  present.http_listen = http_address;
  const config::Settings wanted = startup_.load_checked();
  if (wanted.state_dir != present.state_dir) {
    throw std::invalid_argument(
        "state_dir cannot change in a restart; stop the daemon and start it");
  }
  if (is_node(wanted)) {
    throw std::invalid_argument("a server cannot become a node in a restart; stop it and start it");
  }
  // The commands that the keeper holds are known by the store's ids, and by the machine's name.
  if (config::shares_store(wanted) != config::shares_store(present) ||
      (config::shares_store(wanted) && wanted.node.name != present.node.name)) {
    throw std::invalid_argument(
        "to change the kind of store, or the name of a server that shares one, stop the daemon and "
        "start it");
  }
  try {
    rpc::check_new_addresses(present, wanted);
    startup_.check_next_server();
  } catch (const std::runtime_error& error) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "not restarted: {}", error.what());
  }
}

void Role::probe_keeper() {
  keeper::ToKeeper probe;
  probe.mutable_peek()->mutable_key();
  node_.tell_keeper(probe);
}

void Role::announce_ready(const config::Settings& settings) {
  startup_.remember(settings);
  keeper::ToKeeper ready;
  ready.mutable_ready();
  node_.tell_keeper(ready);
}

// Signals normally go to the keeper, which passes them on as orders.
void Role::await_signal() {
  signals_.async_wait([this](const asio::error_code&, int signal) {
    signal == SIGHUP ? reload_and_log() : stop(1);
    await_signal();
  });
}

void Role::obey(const keeper::ToServer& order) {
  if (order.has_stop_requests()) stop(order.stop_requests());
  if (order.has_reload()) reload_and_log();
  if (!order.has_ping()) return;
  check_pulse([this] {
    keeper::ToKeeper pong;
    pong.mutable_pong();
    node_.tell_keeper(pong);
  });
}

void Role::stop(std::uint32_t requests) {
  const bool is_first = stop_requests_ == 0 && requests > 0;
  stop_requests_ = std::max(stop_requests_, requests);
  if (!is_first) return;
  begin_stop();
  report_status();
}

void Role::notify_service_manager(const std::string& lines) {
  keeper::ToKeeper message;
  message.set_notify(lines);
  node_.tell_keeper(message);
}

void Role::report_status() {
  const bool is_stopping = stop_requests_ > 0;
  notify_service_manager(
      fmt::format("STATUS={}{}", is_stopping ? "stopping; " : "", status_line()));
  if (is_stopping) {
    notify_service_manager(fmt::format("STOPPING=1\nEXTEND_TIMEOUT_USEC={}",
                                       10 * kStatusInterval / std::chrono::microseconds(1)));
  }
  status_timer_.expires_after(kStatusInterval);
  status_timer_.async_wait([this](const asio::error_code& replaced) {
    if (!replaced) report_status();
  });
}

void Role::poll(std::function<void()> action) {
  poll_timer_.expires_after(kPollInterval);
  poll_timer_.async_wait([action = std::move(action)](const asio::error_code& replaced) {
    if (!replaced) action();
  });
}

void Role::exit_for_good() {
  spdlog::info("stopped");
  flush_log();
  _exit(0);
}

}  // namespace poold
