#include "engine/journal.h"

namespace poold::engine {
namespace {

constexpr std::uint64_t kBytesPerCommit = 4 << 20;
constexpr auto kLongestGathering = std::chrono::milliseconds(8);
constexpr auto kPauseAfterFailure = std::chrono::milliseconds(250);
// Changes pile up while commits fail, and each try goes through them all under the lock.
constexpr auto kPausePerRowAfterFailure = std::chrono::microseconds(20);

}  // namespace

void Commit::complete() {
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const Task& task = *tasks[i];
    store::TaskChange& change = changes.tasks[i];
    const model::Spec& spec = task.spec_as_of(revisions[i].get());
    change.pool = spec.pool();
    if (change.is_new || change.is_edited) {
      change.row.spec = spec.serialized();
      change.request_id = spec.request_id();
      change.has_labels = spec.shared()->has_labels;
    }
    if (!is_final(change.row.state)) continue;
    const Progress& progress = task.progress();
    change.row.progress = progress.encode(spec.owner());
    change.end_time = progress.end_time;
    change.bytes = spec.size() + change.row.progress.size() + progress.file_bytes();
    change.cancelled_by = progress.cancelled_by;
  }
}

void Journal::note(Task& task) {
  if (!task.durable || task.withdrawn) return;
  noted_bytes_ += task.progress().result.size();
  if (std::exchange(task.ticket, open_) == open_) return;
  noted_.tasks.emplace_back(task);
  noted_bytes_ += task.spec().size();  // To update a row is to write all of it.
  has_changes_ = true;
}

void Journal::note_record(store::RecordKind kind, const std::string& name,
                          std::optional<std::string> record) {
  if (record) noted_bytes_ += record->size();
  noted_.changes.records[{kind, name}] = std::move(record);
  flush();
}

Ticket Journal::note_next_id(TaskId id) {
  noted_.changes.next_id = id;
  flush();
  return open_;
}

void Journal::expect_start(Time deadline) {
  ++expected_starts_;
  expected_by_ = deadline;
}

// After a failure, what earlier tickets stood for is part of the open commit again.
Ticket Journal::await(Ticket ticket) {
  if (ticket < open_ && is_under_way_) return open_ - 1;
  flush();
  return open_;
}

bool Journal::has_room(Bulk work, const Task& task) const {
  const std::size_t taken = rows_taken_[static_cast<int>(work)];
  return !needs_room(task) || taken == 0 || !failure_.empty() ||
         (taken < shares_[static_cast<int>(work)] && noted_bytes_ < kBytesPerCommit);
}

void Journal::take_room(Bulk work, const Task& task) {
  if (needs_room(task) && ++rows_taken_[static_cast<int>(work)] >= shares_[static_cast<int>(work)])
    flush();
}

bool Journal::has_room_for_records() const { return noted_bytes_ < kBytesPerCommit; }

bool Journal::is_full() const {
  return noted_bytes_ >= kBytesPerCommit || !std::ranges::equal(rows_taken_, shares_, std::less());
}

std::optional<Time> Journal::due_time(Time now) {
  if (!has_changes_) {
    // An empty commit is a probe.
    return trouble_.empty() || is_under_way_ ? std::nullopt : std::optional(retry_at_);
  }
  if (!first_noted_) first_noted_ = now;
  if (is_under_way_) return std::nullopt;
  if (is_full()) return std::max(retry_at_, now);
  if (!is_urgent_) return std::max(retry_at_, *first_noted_ + kLongestGathering);
  return std::max(retry_at_, expected_starts_ > 0 ? expected_by_ : now);
}

Commit Journal::begin() {
  Commit commit = std::exchange(noted_, {});
  commit.ticket = open_++;
  noted_bytes_ = expected_starts_ = 0;
  rows_taken_ = {};
  has_changes_ = is_urgent_ = false;
  first_noted_.reset();
  is_under_way_ = true;

  std::erase_if(commit.tasks, [](const TaskPtr& task) { return task->withdrawn; });
  commit.changes.tasks.reserve(commit.tasks.size());
  commit.revisions.reserve(commit.tasks.size());
  for (const TaskPtr& task : commit.tasks) {
    store::TaskChange& change = commit.changes.tasks.emplace_back();
    change.row = {task->id, task->state, task->spec().owner().id, task->submit_time};
    change.is_new = !task->has_row;
    const auto& revision = commit.revisions.emplace_back(task->progress().revision);
    change.is_edited = task->has_row && revision && !is_committed(revision->ticket);
    commit.are_untried.push_back(is_untried(task->state, task->progress()));
    change.retry_of = task->progress().retry_of;
    if (!is_final(task->state)) change.row.progress = task->progress().encode(task->spec().owner());
  }
  return commit;
}

void Journal::succeed(const Commit& commit) {
  is_under_way_ = false;
  committed_ = open_ - 1;
  failure_.clear();
  if (trouble_.empty()) return;
  const store::Changes& changes = commit.changes;
  const bool is_probe = changes.empty();
  if (is_probe || std::ranges::any_of(changes.tasks, &store::TaskChange::is_new)) trouble_.clear();
}

void Journal::fail(Commit& commit, const std::string& reason, Time now) {
  is_under_way_ = false;
  report_trouble(reason);
  retry_at_ = now + kPauseAfterFailure + commit.tasks.size() * kPausePerRowAfterFailure;
  noted_.changes.records.merge(commit.changes.records);
  if (!noted_.changes.next_id) noted_.changes.next_id = commit.changes.next_id;
  flush();
}

}  // namespace poold::engine
