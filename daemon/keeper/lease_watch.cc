#include "keeper/lease_watch.h"

#include <spdlog/spdlog.h>

#include <csignal>

namespace poold::keeper {
namespace {

// A warm worker that ignores SIGTERM dies only as kill_grace ends. A sound server needs this long
// to see that, and to say that its calls are over.
constexpr auto kTimeToReportCalls = std::chrono::milliseconds(400);

}  // namespace

LeaseWatch::LeaseWatch(asio::io_context& io, const Processes& processes,
                       const ServerProcess& server)
    : processes_(processes), server_(server), timer_(io, [this] { enforce(); }) {}

void LeaseWatch::update(const Lease& lease) {
  lease_ = lease;
  if (!is_over()) has_stopped_commands_ = false;
  enforce();
}

void LeaseWatch::enforce() {
  const BootTime now = boot_time();
  const BootTime end(lease_.end_ns());
  if (now >= end && !std::exchange(has_stopped_commands_, true)) stop_commands();
  for (; !kills_.empty() && now >= kills_.begin()->first; kills_.erase(kills_.begin())) {
    if (const auto process = kills_.begin()->second.lock()) process->kill_tree();
  }
  if (now >= kill_server_at()) kill_server();

  BootTime next = kill_server_at();
  if (!has_stopped_commands_) next = std::min(next, end);
  if (!kills_.empty()) next = std::min(next, kills_.begin()->first);
  timer_.set(next);
}

void LeaseWatch::stop_commands() {
  const BootTime kill_at(lease_.end_ns() + lease_.kill_grace_ns());
  std::size_t count = 0;
  for (const auto& [id, process] : processes_) {
    if (!process->is_leased() || process->has_ended()) continue;
    process->end_lease();
    kills_.emplace(kill_at, process);
    ++count;
  }
  if (count > 0) spdlog::warn("the lease has ended; stopping {} commands that have retries", count);
}

// The workers are killed here too, as the server may be slow to die.
void LeaseWatch::kill_server() {
  forget_calls();
  if (server_.pid() == 0) return;
  kill(server_.pid(), SIGKILL);
  for (const auto& [id, process] : processes_) {
    if (id.is_worker()) process->kill_tree();
  }
  spdlog::error("calls that have retries have outlasted the lease; replacing the server");
}

BootTime LeaseWatch::kill_server_at() const {
  if (!lease_.has_calls_end_ns()) return BootTime::max();
  return BootTime(lease_.calls_end_ns() + lease_.kill_grace_ns()) + kTimeToReportCalls;
}

}  // namespace poold::keeper
