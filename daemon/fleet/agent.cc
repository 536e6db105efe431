#include "fleet/agent.h"

#include <spdlog/spdlog.h>

#include "common/random.h"
#include "fleet/orders.h"
#include "fleet/pieces.h"
#include "fleet/reports.h"

namespace poold::fleet {
namespace {

using model::AttemptId;
using model::StopCause;

std::uint32_t whole_cpus(const config::NodeSettings& node) {
  const auto cpus = node.resources.find(kCpus);
  return cpus == node.resources.end() ? 1 : std::max<Amount>(cpus->second.amount / kWhole, 1);
}

void remove_output_except(const std::filesystem::path& state_dir, const std::set<AttemptId>& held) {
  std::set<std::filesystem::path> wanted;
  for (const AttemptId id : held) wanted.insert(output::folder_of(state_dir, id.task, id.number));
  std::error_code ignored;
  for (const auto& folder :
       std::filesystem::directory_iterator(output::root_in(state_dir), ignored)) {
    if (!wanted.contains(folder.path())) std::filesystem::remove_all(folder.path(), ignored);
  }
}

node::OutputSoFar output_of(const wire::Ended& ended) {
  return {ended.output_size(), ended.small_log()};
}

// The task's first attempt that meets the condition, or the map's end.
template <class Map, class Condition>
auto find_attempt(Map& attempts, model::TaskId task, Condition condition) {
  auto entry = attempts.lower_bound({task, 0});
  for (; entry != attempts.end() && entry->first.task == task; ++entry) {
    if (std::invoke(condition, entry->second)) return entry;
  }
  return attempts.end();
}

}  // namespace

Agent::Agent(Executor& executor, node::Node& node, config::Settings settings,
             std::function<void()> wake)
    : executor_(executor),
      node_(node),
      wake_(std::move(wake)),
      server_id_(random_id()),
      shortest_kill_grace_(settings.kill_grace),
      profiles_(std::move(settings)),
      reads_(executor, node, profiles_.settings()->state_dir, wake_) {
  const std::set<AttemptId> inherited = node.held();
  remove_output_except(profiles_.settings()->state_dir, inherited);
  for (const AttemptId id : inherited) {
    // An attempt is launched only once those before it have ended.
    if (!held_.empty() && held_.rbegin()->first.task == id.task) {
      held_.rbegin()->second.phase = Phase::kEnded;
    }
    held_[id];
  }
  node.listen([this] {
    if (!is_collection_due_.exchange(true)) executor_.post([this] { collect_reports(); });
  });
}

void Agent::reload(config::Settings settings) {
  for (const std::string& pool : profiles_.settings()->join.pools) {
    if (profiles_.find(pool)) dropped_pools_.insert(pool);
  }
  for (const std::string& pool : settings.join.pools) dropped_pools_.erase(pool);
  profiles_.reload(std::move(settings));
  for (const std::string& pool : dropped_pools_)
    orders_.emplace_back(model::order::Shrink{pool, 0});
  flush();
}

void Agent::greet(wire::Greeting& greeting) {
  unsent_.clear();
  reads_.clear();
  const config::Settings& own = settings();
  greeting.set_oldest_version(kOldestVersion);
  greeting.set_newest_version(kNewestVersion);
  v1::Node& offer = *greeting.mutable_offer() = model::offer_of(own);
  offer.mutable_pools()->Assign(own.join.pools.begin(), own.join.pools.end());
  if (offer.slots() == 0) offer.set_slots(whole_cpus(own.node));
  greeting.set_keeper_id(node_.facts().keeper_id);
  greeting.set_is_root(node_.facts().is_root);
  greeting.set_limits_memory(node_.facts().limits_memory);
  greeting.set_server_id(server_id_);
  for (auto& [id, attempt] : held_) {
    attempt.is_wanted = false;
    set_id(greeting.add_held(), id);
  }
  if (!held_.empty()) greeting.set_kill_grace(shortest_kill_grace_.count());
}

// At the end of a lease, the machine gives work the shortest grace that it has been prepared for.
void Agent::limit_kill_grace(Duration kill_grace) {
  if (kill_grace >= shortest_kill_grace_) return;
  config::Settings limited = settings();
  limited.kill_grace = shortest_kill_grace_ = kill_grace;
  node_.prepare(limited);  // Its plugins are loaded already.
}

void Agent::obey(const wire::Orders& batch) {
  for (const wire::Order& order : batch.orders()) obey(order);
  flush();
}

void Agent::obey(const wire::Order& order) {
  switch (order.order_case()) {
    case wire::Order::kConfigure:
      orders_.emplace_back(model::order::Configure{profiles_.configure(order.configure())});
      break;
    case wire::Order::kStart: start(order.start()); break;
    case wire::Order::kStop:
      if (const auto entry = held_.find(id_of(order.stop().id())); entry != held_.end()) {
        stop(*entry, static_cast<StopCause>(order.stop().cause()));
      }
      break;
    case wire::Order::kRelease: release(id_of(order.release())); break;
    case wire::Order::kPrestart:
      if (const wire::PoolSlots& prestart = order.prestart(); profiles_.find(prestart.pool())) {
        orders_.emplace_back(model::order::Prestart{prestart.pool(), prestart.slots()});
      }
      break;
    case wire::Order::kShrink:
      if (const wire::PoolSlots& shrink = order.shrink(); profiles_.find(shrink.pool())) {
        orders_.emplace_back(model::order::Shrink{shrink.pool(), shrink.slots()});
      }
      break;
    case wire::Order::kRoll: roll(order.roll()); break;
    case wire::Order::kRead: {
      const auto entry = held_.find(id_of(order.read().attempt()));
      const bool has_ended = entry != held_.end() && entry->second.end;
      reads_.add(order.read(),
                 has_ended ? std::optional(output_of(entry->second.end->ended())) : std::nullopt);
      break;
    }
    case wire::Order::kCancelRead: reads_.cancel(order.cancel_read()); break;
    default: break;
  }
}

void Agent::start(const wire::Start& order) {
  const auto [entry, is_new] = held_.try_emplace(id_of(order.id()));
  Attempt& attempt = entry->second;
  attempt.is_wanted = true;
  attempt.end ? unsent_.push_back(attempt.end) : send_progress(attempt);
  if (attempt.phase != Phase::kInherited) return;

  try {
    v1::TaskSpec message = spec_of(order);
    if (is_new && message.has_command()) node_.check(message.command());
    const model::Spec& spec = attempt.spec.emplace(model::Spec::pack(message, owner_of(order)));
    attempt.assignment = assignment_of(order, spec, profiles_.find(spec.pool()));
    if (!attempt.assignment.pool) throw std::invalid_argument("its pool is unknown");
  } catch (const std::exception& error) {
    model::report::Ended ended{.outcome = model::Outcome::failure(
                                   fmt::format("its node cannot run it: {}", error.what()))};
    ended.outcome.start_failure = v1::START_FAILURE_SETUP;
    return note_end(*entry, ended);
  }
  // A reload may have removed the handler since the server chose this node.
  if (!attempt.spec->shared()->names_program() &&
      !config::handler_names(*attempt.assignment.pool->settings)
           .contains(attempt.spec->handler())) {
    return decline(entry);
  }
  attempt.phase = Phase::kDeferred;
  if (is_new && is_interrupting_) return stop(*entry, StopCause::kDaemonStop);
  if (is_new && must_wait(attempt.assignment)) return deferred_.push_back(entry->first);
  launch(attempt);
}

// The server counts a released attempt as gone, though it may live on here for kill_grace.
bool Agent::must_wait(const model::Assignment& assignment) const {
  const auto may_be_running = [](const Attempt& attempt) {
    return attempt.phase == Phase::kInherited || attempt.phase == Phase::kRunning;
  };
  if (find_attempt(held_, assignment.id.task, may_be_running) != held_.end()) return true;
  return std::ranges::any_of(released_, [&](const auto& entry) {
    const Attempt& other = entry.second;
    const bool may_hold_resources = other.phase == Phase::kRunning && !other.is_call() &&
                                    (other.is_unknown || !other.assignment.grants.empty());
    return entry.first.task == assignment.id.task ||
           (may_hold_resources && !assignment.grants.empty());
  });
}

void Agent::launch(Attempt& attempt) {
  attempt.phase = Phase::kRunning;
  orders_.emplace_back(model::order::Start{attempt.assignment});
}

void Agent::launch_deferred() {
  std::erase_if(deferred_, [this](AttemptId id) {
    const auto entry = held_.find(id);
    if (entry == held_.end() || entry->second.phase != Phase::kDeferred) return true;
    if (must_wait(entry->second.assignment)) return false;
    launch(entry->second);
    return true;
  });
}

void Agent::stop(Attempts::value_type& entry, StopCause cause) {
  auto& [id, attempt] = entry;
  if (attempt.phase == Phase::kInherited) {
    // The machine can stop only what it has been told to start. So it is given a made-up Start,
    // which just reattaches to the command that the keeper holds.
    v1::TaskSpec unknown;
    unknown.mutable_command();
    attempt.assignment = {.id = id,
                          .spec = &attempt.spec.emplace(model::Spec::pack(unknown, {})),
                          .pool = std::make_shared<model::PoolProfile>(
                              model::PoolProfile{.settings = profiles_.settings()})};
    attempt.is_unknown = true;
    launch(attempt);
  }
  if (attempt.phase == Phase::kRunning) {
    orders_.emplace_back(model::order::Stop{id, cause});
  } else if (attempt.phase == Phase::kDeferred) {
    model::report::Ended ended{.outcome = model::Outcome::failure({}), .stopped_by = cause};
    note_end(entry, ended);
  }
}

void Agent::roll(const wire::Roll& order) {
  const std::string& handler = order.handler();
  if (settings().handlers.contains(handler) && !config::has_workers(settings(), handler)) {
    on_report(model::report::Rolled{order.id(), model::kPluginCannotRoll});
    return wake_();
  }
  orders_.emplace_back(model::order::Roll{order.id(), handler});
}

void Agent::release(AttemptId id) {
  auto entry = held_.extract(id);
  if (!entry || entry.mapped().phase == Phase::kDeferred) return;
  // If the same id is there already, this one was deferred behind it and never launched.
  const auto inserted = released_.insert(std::move(entry));
  if (!inserted.inserted) return;
  Attempt& attempt = inserted.position->second;
  attempt.is_wanted = false;
  if (attempt.phase == Phase::kEnded) return forget(id);
  spdlog::info("stopping attempt {} of task {}, which the server no longer wants", id.number,
               id.task);
  stop(*inserted.position, StopCause::kCancel);
}

// For a released attempt that has ended.
void Agent::forget(AttemptId id) {
  const Attempt& attempt = released_.at(id);
  if (!attempt.is_call()) orders_.emplace_back(model::order::Release{id});
  const bool has_no_files =
      attempt.end && attempt.end->ended().output_size() <= attempt.end->ended().small_log().size();
  if (has_no_files) return void(released_.erase(id));
  executor_.offload(
      [folder = output::folder_of(settings().state_dir, id.task, id.number)] {
        std::error_code ignored;
        std::filesystem::remove_all(folder, ignored);
      },
      [this, id] {
        released_.erase(id);
        flush();
      });
}

void Agent::interrupt() {
  is_interrupting_ = true;
  for (auto& entry : held_) stop(entry, StopCause::kDaemonStop);
  flush();
  wake_();
}

void Agent::flush() {
  launch_deferred();
  if (orders_.empty()) return;
  node_.accept(orders_);
  node_.flush();
}

void Agent::collect_reports() {
  is_collection_due_ = false;
  std::vector<model::Report> reports;
  node_.take_reports(reports);
  for (model::Report& next : reports) std::visit([this](auto& report) { on_report(report); }, next);
  flush();
  wake_();
}

void Agent::on_report(model::report::Ended& ended) {
  if (const auto entry = find_attempt(held_, ended.task, &Attempt::is_running);
      entry != held_.end()) {
    return note_end(*entry, ended);
  }
  const auto entry = find_attempt(released_, ended.task, &Attempt::is_running);
  note_end(*entry, ended);
  forget(entry->first);
}

void Agent::on_report(const model::report::Declined& declined) {
  if (const auto entry = find_attempt(held_, declined.task, &Attempt::is_running);
      entry != held_.end()) {
    return decline(entry);
  }
  released_.erase(find_attempt(released_, declined.task, &Attempt::is_running));
}

void Agent::on_report(const model::report::Ready& ready) {
  wire::Ready& message = *unsent_.emplace_back(std::make_shared<wire::Report>())->mutable_ready();
  message.set_pool(ready.pool);
  message.set_runner(ready.runner);
}

void Agent::on_report(const model::report::Progressed& progressed) {
  const auto entry = find_attempt(held_, progressed.task, &Attempt::is_running);
  if (entry == held_.end()) return;
  auto& [id, attempt] = *entry;
  if (!attempt.progress) attempt.progress = std::make_shared<wire::Report>();
  wire::Progressed& message = *attempt.progress->mutable_progressed();
  set_id(message.mutable_id(), id);
  *message.mutable_progress() = *progressed.progress;
  send_progress(attempt);
}

void Agent::on_report(const model::report::Rolled& rolled) {
  wire::Rolled& message = *unsent_.emplace_back(std::make_shared<wire::Report>())->mutable_rolled();
  message.set_id(rolled.id);
  message.set_failure(rolled.failure);
}

// One that is still unsent has been updated in place, so a slow stream builds up no backlog.
void Agent::send_progress(const Attempt& attempt) {
  if (attempt.is_wanted && attempt.progress.use_count() == 1) unsent_.push_back(attempt.progress);
}

void Agent::note_end(Attempts::value_type& entry, model::report::Ended& ended) {
  auto& [id, attempt] = entry;
  attempt.phase = Phase::kEnded;
  attempt.end = std::make_shared<wire::Report>();
  write_end(id, ended, *attempt.end->mutable_ended());
  if (!released_.contains(id)) reads_.on_end(id, output_of(attempt.end->ended()));
  if (attempt.is_wanted) unsent_.push_back(attempt.end);
  // Its worker was busy when the pool's others were dismissed.
  if (attempt.is_call() && dropped_pools_.contains(attempt.spec->pool())) {
    orders_.emplace_back(model::order::Shrink{attempt.spec->pool(), 0});
  }
}

// If the server does not hear of it, its next Start finds the attempt not held.
void Agent::decline(Attempts::iterator entry) {
  if (entry->second.is_wanted) {
    set_id(unsent_.emplace_back(std::make_shared<wire::Report>())->mutable_declined(),
           entry->first);
  }
  held_.erase(entry);
}

void Agent::take_reports(wire::Reports& batch) {
  for (std::size_t bytes = 0; !unsent_.empty() && bytes < kPieceBytes; unsent_.pop_front()) {
    wire::Report& report = *batch.add_reports() = *unsent_.front();
    // The limit may have been lowered since the attempt ran, and the server would not read the
    // batch.
    if (has_oversized_result(report.ended(), settings().limits)) {
      report.mutable_ended()->clear_result();
      report.mutable_ended()->set_state(v1::TASK_STATE_FAILED);
      report.mutable_ended()->set_reason("the result is larger than limits.max_payload_bytes");
    }
    bytes += report.ByteSizeLong();
  }
  reads_.take_answer(batch);
}

Agent::Holdings Agent::holdings() const {
  Holdings holdings{.attempts = held_.size()};
  for (const auto& [id, attempt] : held_) {
    holdings.running += attempt.phase != Phase::kEnded;
    holdings.calls += attempt.is_call();
  }
  return holdings;
}

}  // namespace poold::fleet
