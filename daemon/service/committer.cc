#include "service/committer.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include "engine/commits.h"
#include "service/views.h"

namespace poold::service {
namespace {

using Outcome = store::CommitResult::Outcome;

constexpr auto kPauseWhileUnknown = std::chrono::milliseconds(250);
constexpr auto kPauseWhileAway = std::chrono::milliseconds(50);
constexpr auto kLongestShrinkAtStop = std::chrono::milliseconds(500);

}  // namespace

Committer::Committer(Driver& driver, store::Store& store, node::Node& node, const Term* term,
                     TaskIndex& index)
    : driver_(driver),
      store_(store),
      term_(term),
      index_(index),
      retention_(driver, store, node, index),
      jobs_(driver),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Committer::stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  driver_.stop_waiting();
  thread_.join();
}

model::Histogram Committer::latency() const {
  const MutexLock lock(mutex_);
  return latency_;
}

void Committer::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "store");
  for (model::Time next_pruning; !stop.stop_requested();) {
    std::optional<engine::Commit> commit = driver_.next_commit(next_pruning);
    if (commit) write(*commit, stop);
    next_pruning = retention_.prune_some(commit && trouble_.empty() ? commit->tasks.size() : 0);
    if (jobs_.take_step()) next_pruning = {};
  }
  driver_.stop_waiting();
  if (auto last = driver_.next_commit({})) write(*last, stop);
  const model::Time give_up = model::Clock::now() + kLongestShrinkAtStop;
  while (retention_.shrink() && model::Clock::now() < give_up) {
  }
}

// A shared store that fails has most likely only been lost for a moment. So nobody is told of a
// first failure for as long as the lease could run: by then the commit has been settled, or this
// server has stopped leading, or the database is there and means what it says.
store::CommitResult Committer::try_commit(const store::Changes& changes,
                                          const std::stop_token& stop) {
  for (std::optional<model::Time> give_up;; std::this_thread::sleep_for(kPauseWhileAway)) {
    store::CommitResult result = store_.commit(changes);
    if (term_ == nullptr || result.outcome == Outcome::kCommitted) return result;
    if (result.outcome == Outcome::kFenced) term_->end(result.reason);
    if (!trouble_.empty() || stop.stop_requested() || (give_up && model::Clock::now() > *give_up)) {
      return result;
    }
    if (give_up) continue;
    spdlog::warn("trying a commit again: {}", result.reason);
    give_up = model::Clock::now() + driver_.read([](const engine::State& state) {
      return state.settings->store.leader_timeout;
    });
  }
}

void Committer::add_to_index(const engine::Commit& commit) {
  std::vector<TaskIndex::Entry> entries;
  entries.reserve(commit.tasks.size());
  for (std::size_t i = 0; i < commit.tasks.size(); ++i) {
    const store::TaskChange& change = commit.changes.tasks[i];
    const engine::Task& task = *commit.tasks[i];
    const model::TaskFacts facts =
        is_final(change.row.state)
            ? facts_of(task)
            : model::TaskFacts{task.id, change.row.state,
                               &task.spec_as_of(commit.revisions[i].get()), task.submit_time};
    entries.push_back({facts, commit.are_untried[i]});
  }
  index_.add(entries);
}

void Committer::write(engine::Commit& commit, const std::stop_token& stop) {
  commit.complete();
  for (;; std::this_thread::sleep_for(kPauseWhileUnknown)) {
    const model::Time start = model::Clock::now();
    const store::CommitResult result = try_commit(commit.changes, stop);
    const Duration took = model::Clock::now() - start;
    if (result.outcome == Outcome::kCommitted) add_to_index(commit);
    const std::string trouble = driver_.ask([&](engine::State& state) {
      engine::on_commit_result(state, commit, result);
      return state.journal.trouble();
    });
    if (trouble != std::exchange(trouble_, trouble)) {
      trouble.empty() ? spdlog::info("the store takes writes again")
                      : spdlog::error("cannot write the store: {}", trouble);
    }
    const MutexLock lock(mutex_);
    latency_.add(took);
    if (result.outcome != Outcome::kUnknown || stop.stop_requested()) return;
  }
}

}  // namespace poold::service
