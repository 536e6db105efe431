#include "engine/witness.h"

#include "engine/invariants.h"

namespace poold::testing {

std::string Witness::name_of(const model::Spec& spec) {
  v1::TaskSpec message;
  spec.unpack(message, /*with_data=*/true);
  return spec.is_call() ? message.call().payload() : message.command().input();
}

Witness::Job& Witness::job_of(model::TaskId id, const model::Spec& spec) {
  const std::string name = name_of(spec);
  if (name != kScheduled) return jobs_.at(name);
  return jobs_.try_emplace(fmt::format("{}-{}", name, id), Job{.is_durable = true}).first->second;
}

void Witness::answered(World& world, const std::string& name, const engine::Receipt& receipt) {
  Job& job = jobs_.at(name);
  if (receipt.error) {
    expect(receipt.error->reason() != v1::ERROR_REASON_REQUEST_ID_CONFLICT,
           "{} no longer matches its request id", name);
    job.is_refused = true;
    expect(job.runs == 0 || job.is_idempotent, "{} was both refused and run", name);
    return;
  }
  expect(job.id == 0 || job.id == receipt.id, "one request id made two tasks of {}", name);
  if (std::exchange(job.id, receipt.id) != 0) return;
  expect(all_ids_.insert(job.id).second, "the id {} was given out twice", job.id);
  expect(!job.is_durable || world.store.rows.contains(job.id), "{} was acknowledged unstored",
         name);
  if (job.is_durable) ids_.push_back(job.id);
}

void Witness::began(World& world, const model::Assignment& assignment) {
  const std::string name = name_of(*assignment.spec);
  Job& job = job_of(assignment.id.task, *assignment.spec);
  ++runs_;
  ++job.runs;
  expect(job.end == v1::TASK_STATE_UNSPECIFIED && !job.is_cancelled, "{} ran after its end", name);
  for (const model::TaskId id : job.after) {
    expect(world.find(id)->state == v1::TASK_STATE_SUCCEEDED, "{} ran before its dependency", name);
  }
  for (const model::TaskId id : job.after_end) {
    expect(is_final(world.find(id)->state), "{} ran before its dependency had ended", name);
  }
  expect(!job.is_held, "{} ran while it was held", name);
  const auto is_the_task = [&](const auto& entry) {
    return entry.first.task == assignment.id.task;
  };
  bool overlaps = std::ranges::any_of(world.node.running, is_the_task);
  for (const FakeRemote& remote : world.remotes) {
    overlaps |= std::ranges::any_of(remote.running, is_the_task);
  }
  expect(!overlaps, "two attempts of {} overlap", name);
  if (job.is_durable) check_rate(world, assignment);
  if (job.is_idempotent) return;
  expect(job.runs <= job.retries + 1, "{} ran more often than its retries allow", name);
  expect(!job.is_refused, "{} was both refused and run", name);
}

void Witness::check_rate(World& world, const model::Assignment& assignment) {
  const v1::Rate& rate = assignment.pool->config.key_rate();
  const std::string key(assignment.spec->key());
  if (rate.count() == 0 || key.empty()) return;
  const engine::Task& task = *world.state->running.at(assignment.id.task);
  std::vector<model::WallTime>& starts = starts_[{assignment.pool->name, key}];
  starts.push_back(task.progress().attempts.back().start_time);
  std::ranges::sort(starts);
  for (std::size_t i = rate.count(); i < starts.size(); ++i) {
    expect(Duration(starts[i] - starts[i - rate.count()]) >= to_duration(rate.period()),
           "the key {} started too often", key);
  }
}

void Witness::ended(World& world, const engine::Snapshot& task) {
  const std::string name = name_of(task.spec());
  Job& job = jobs_.at(name);
  expect(is_final(task.state()), "{} was reported before its end", name);
  expect(job.end == v1::TASK_STATE_UNSPECIFIED || job.end == task.state(), "{} ended twice", name);
  expect(task.state() != v1::TASK_STATE_SUCCEEDED || job.runs > 0, "{} succeeded unrun", name);
  const model::TaskId cause = task.progress().cancelled_by;
  expect(cause == 0 || std::ranges::count(job.after, cause) > 0,
         "{} was cancelled by a task that needed only to end", name);
  job.end = task.state();
  if (!job.is_durable || world.store.rows.at(task.id()).state == job.end) return;
  expect(!world.state->journal.failure().empty(), "the end of {} was reported unstored", name);
  unstored_ends_[name] = task.id();
}

void Witness::cancelled(World& world, model::TaskId id) {
  const engine::TaskPtr task = world.find(id);
  if (!task || !task->progress().attempts.empty()) return;
  expect(is_final(task->state), "task {} is said to be cancelled, and is not", id);
  job_of(id, task->spec()).is_cancelled = true;
}

void Witness::edited(World& world, model::TaskId id, const v1::TaskEdit& edit) {
  const auto row = world.store.rows.find(id);
  if (row == world.store.rows.end()) return;
  v1::TaskSpec message;
  const engine::TaskPtr stored = engine::task_from_row(row->second, message);
  expect(!edit.has_priority() || stored->priority == edit.priority(),
         "the priority of task {} is not stored", id);
  expect(!edit.has_pool() || stored->spec().pool() == edit.pool(),
         "the move of task {} is not stored", id);
  if (!edit.hold() || is_final(stored->state)) return;
  expect(stored->progress().is_held, "the hold of task {} is not stored", id);
  job_of(id, stored->spec()).is_held = true;
}

void Witness::may_be_released(const engine::Task& task) {
  job_of(task.id, task.spec()).is_held = false;
}

void Witness::forget_unstored_ends(World& world) {
  for (const auto& [name, id] : std::exchange(unstored_ends_, {})) {
    Job& job = jobs_.at(name);
    if (world.store.rows.at(id).state != job.end) job.end = v1::TASK_STATE_UNSPECIFIED;
  }
}

void Witness::check_all_have_ended(World& world) const {
  for (const auto& [name, job] : jobs_) {
    if (job.id == 0 || !job.is_durable) continue;
    const v1::TaskState stored = world.store.rows.at(job.id).state;
    expect(is_final(stored), "{} never ended", name);
    expect(job.end == v1::TASK_STATE_UNSPECIFIED || job.end == stored, "the end of {} changed",
           name);
  }
}

}  // namespace poold::testing
