#include "failover/leader_watcher.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <thread>

#include "failover/shared_settings.h"

namespace poold::failover {
namespace {

constexpr Duration kPauseWhileEntering = std::chrono::milliseconds(50);

// The database keeps the entry of a machine that went down for two leases.
void await_own_name(Candidate& candidate, const config::Settings& settings) {
  const auto give_up =
      keeper::boot_time() + 2 * settings.store.leader_timeout + candidate.interval();
  while (candidate.roster().attend().has_namesake) {
    if (keeper::boot_time() > give_up) {
      throw std::runtime_error(
          fmt::format("the name {} is taken by another server; give this one another with --name",
                      settings.node.name));
    }
    std::this_thread::sleep_for(kPauseWhileEntering);
  }
}

bool install_stored_identity(Candidate& candidate, const config::Settings& settings) {
  const auto identity = identity_in(candidate.roster().records(store::RecordKind::kFleet));
  if (identity) install_identity(settings, *identity);
  return identity.has_value();
}

}  // namespace

std::optional<Candidate::Victory> enter_election(Candidate& candidate,
                                                 const config::Settings& settings, bool is_first) {
  // Attempts are told apart by their machine's name, and a server that does not work has none.
  if (is_first && !settings.node.no_work) await_own_name(candidate, settings);
  try {
    for (;; std::this_thread::sleep_for(kPauseWhileEntering)) {
      if (auto victory = candidate.contend().victory) return victory;
      if (install_stored_identity(candidate, settings)) return {};
    }
  } catch (const store::StoreError&) {
    if (is_first) throw;
    return {};  // The LeaderWatcher will say why.
  }
}

void LeaderWatcher::start(Events events) {
  std::thread([this, events = std::move(events)] {
    pthread_setname_np(pthread_self(), "leader-watch");
    run(events);
  }).detach();
}

void LeaderWatcher::run(const Events& events) {
  for (rpc::StoreView view;;) {
    Duration pause = candidate_.interval();
    try {
      const Candidate::Round round = has_withdrawn_ ? candidate_.withdraw() : candidate_.contend();
      if (round.victory) return events.won();
      if (round.leader) pause = std::min<Duration>(pause, round.leader->time_left);
      describe(round, view);
      if (!has_withdrawn_) read_records(view);
      view.is_current = true;
    } catch (const std::runtime_error& error) {
      view.leader.clear();
      view.reason = fmt::format("no leader is known: {}", error.what());
      view.is_current = false;
    }
    log_changes(view);
    events.polled(view);
    std::this_thread::sleep_for(pause);
  }
}

void LeaderWatcher::describe(const Candidate::Round& round, rpc::StoreView& view) const {
  // An earlier run of this server may have left its lease behind.
  const bool is_reachable = round.leader && !round.leader->address.empty() &&
                            round.leader->address != settings_.store.advertise;
  view.leader = is_reachable ? round.leader->address : "";
  view.reason =
      is_reachable   ? "the leader is at " + view.leader
      : round.leader ? "a server that it cannot reach, or an earlier run of its own, has the lease"
      : round.awaits_migration
          ? "it needs to migrate the store, and waits until no server of an earlier release is left"
          : "a leader is being chosen";
}

void LeaderWatcher::read_records(rpc::StoreView& view) {
  view.warnings = warnings_about(settings_, candidate_.roster().records(store::RecordKind::kFleet));
  rpc::StoreView::Tokens tokens;
  for (const auto& [name, bytes] : candidate_.roster().records(store::RecordKind::kToken)) {
    if (stored::Token record; record.ParseFromString(bytes)) {
      tokens[record.secret_sha256()] = record.token();
    }
  }
  view.tokens = std::move(tokens);
}

void LeaderWatcher::log_changes(const rpc::StoreView& view) {
  std::set<std::string> lines(view.warnings.begin(), view.warnings.end());
  for (const std::string& line : lines) {
    if (!logged_.contains(line)) spdlog::warn("{}", line);
  }
  if (!logged_.contains(view.reason)) spdlog::info("standing by; {}", view.reason);
  lines.insert(view.reason);
  logged_ = std::move(lines);
}

}  // namespace poold::failover
