#include "service/driver.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include "engine/sizing.h"
#include "engine/step.h"

namespace poold::service {
namespace {

using model::Clock;
using model::Time;

// Stands in for a wait without end, whose deadline would overflow.
constexpr auto kLongestSleep = std::chrono::hours(1);

bool is_recall(const model::Order& order) {
  return std::holds_alternative<model::order::Recall>(order);
}

}  // namespace

Driver::Driver(std::shared_ptr<const config::Settings> settings, node::Node& node,
               std::function<void()> on_exit, const Term* term)
    : node_(node),
      on_exit_(std::move(on_exit)),
      term_(term),
      state_(std::move(settings), node.facts(), std::random_device()()),
      janitor_({}, {.name = "janitor", .spin = {}}) {
  janitor_.prestart();
  node_.listen([this] { change([](engine::State&) {}); });
  thread_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "timers");
    while (await_next_step()) take_timed_step();
  });
}

Driver::~Driver() {
  node_.close();
  {
    const MutexLock lock(mutex_);
    is_ending_ = true;
  }
  step_moved_up_.notify_one();
  thread_.join();
}

void Driver::run(Action action, bool takes_reports) {
  std::exception_ptr failure;
  DeferredEffects deferred;
  {
    const MutexLock lock(mutex_);
    if (term_ != nullptr) term_->confirm();
    state_.now = Clock::now();
    state_.wall_now = wall_clock_now();
    if (takes_reports) deliver_reports();
    try {
      action(state_);
    } catch (...) {
      failure = std::current_exception();
    }
    deferred = step_engine();
  }
  carry_out(deferred);
  if (failure) std::rethrow_exception(failure);
}

void Driver::inspect(Action action) {
  const MutexLock lock(mutex_);
  action(state_);
}

bool Driver::deliver_reports() {
  node_.take_reports(reports_);
  if (reports_.empty()) return false;
  engine::on_reports(state_, reports_);
  reports_.clear();
  return true;
}

Driver::DeferredEffects Driver::step_engine() {
  DeferredEffects deferred;
  std::optional<Time> next_step;
  engine::Effects& effects = state_.effects;
  // This machine answers a recall at once, so the caller finds it done.
  for (bool has_news = true; has_news;) {
    next_step = engine::step(state_);
    if (effects.orders.empty()) break;
    const bool recalls = std::ranges::any_of(effects.orders, &is_recall);
    deferred.has_orders = true;
    node_.accept(effects.orders);
    has_news = recalls && deliver_reports();
  }

  if (state_.next_reading)
    next_step = std::min(*state_.next_reading, next_step.value_or(Time::max()));
  if (next_step == state_.now) next_step = Clock::now() + kPauseBetweenSlices;
  deferred.wakes_timers = next_step && *next_step < next_step_;
  if (deferred.wakes_timers) next_step_ = *next_step;
  const std::optional<Time> commit = state_.journal.due_time(state_.now);
  deferred.wakes_committer = commit && *commit < committer_wakes_at_;
  if (deferred.wakes_committer) committer_wakes_at_ = Time::min();
  deferred.to_wake.swap(effects.to_wake);
  deferred.to_free.swap(effects.to_free);
  deferred.output_to_remove.swap(effects.output_to_remove);
  deferred.warnings.swap(effects.warnings);
  deferred.exit = std::exchange(effects.exit, false);
  return deferred;
}

void Driver::carry_out(const DeferredEffects& deferred) {
  if (deferred.wakes_committer) commit_moved_up_.notify_one();
  if (deferred.has_orders) node_.flush();
  for (const engine::WaiterPtr& waiter : deferred.to_wake) waiter->wake();
  if (deferred.wakes_timers) step_moved_up_.notify_one();
  for (const model::AttemptId last : deferred.output_to_remove) {
    in_background([this, last] { node_.remove_output(last); });
  }
  for (const std::string& warning : deferred.warnings) spdlog::warn("{}", warning);
  if (deferred.exit) on_exit_();
  // These are freed along with `deferred`. Prefetching them all first hides the cache misses.
  for (const engine::TaskPtr& task : deferred.to_free) task->prefetch();
  for (const engine::TaskPtr& task : deferred.to_free) task->prefetch_progress();
}

bool Driver::await_next_step() {
  const MutexLock lock(mutex_);
  for (Time now = Clock::now(); !is_ending_ && now < next_step_; now = Clock::now()) {
    // A copy, as the wait reads it without the lock.
    const Time deadline = std::min(next_step_, now + kLongestSleep);
    step_moved_up_.wait_until(mutex_, deadline);
  }
  next_step_ = Time::max();
  return !is_ending_;
}

void Driver::take_timed_step() {
  const std::optional<Time> due =
      read([](const engine::State& state) { return state.next_reading; });
  if (!due || *due > Clock::now()) return change([](engine::State&) {});
  const engine::MachineReading machine = load_sampler_.read();
  change([&](engine::State& state) { engine::size_pools(state, machine); });
}

std::optional<engine::Commit> Driver::next_commit(Time until) {
  const MutexLock lock(mutex_);
  for (;;) {
    const Time now = Clock::now();
    const std::optional<Time> due = state_.journal.due_time(now);
    if (due && (*due <= now || has_stopped_waiting_)) break;
    if (std::exchange(is_committer_woken_, false)) return std::nullopt;
    if (now >= until || has_stopped_waiting_) return std::nullopt;
    const Time deadline = committer_wakes_at_ = std::min(due.value_or(until), until);
    commit_moved_up_.wait_until(mutex_, deadline);
    committer_wakes_at_ = Time::min();
  }
  // The work that was waiting for room goes on while this thread writes.
  if (state_.journal.is_full()) {
    next_step_ = Time::min();
    step_moved_up_.notify_one();
  }
  return state_.journal.begin();
}

void Driver::wake_committer() {
  {
    const MutexLock lock(mutex_);
    is_committer_woken_ = true;
  }
  commit_moved_up_.notify_one();
}

void Driver::stop_waiting() {
  {
    const MutexLock lock(mutex_);
    has_stopped_waiting_ = true;
  }
  commit_moved_up_.notify_one();
}

}  // namespace poold::service
