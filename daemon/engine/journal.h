#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "engine/task.h"

namespace poold::engine {

// Work that could fill any number of commits. Each kind has a share of the next one, which keeps
// that short, and lets none starve another.
// Edits share that of the cancels.
enum class Bulk { kAdmissions, kStarts, kCancels };

// One commit, on its way to the store and back.
struct Commit {
  // Copies in the large parts. They no longer change, so this needs no lock.
  void complete();

  Ticket ticket = 0;
  // These three are in the order of changes.tasks.
  std::vector<TaskPtr> tasks;
  std::vector<std::shared_ptr<const model::Revision>> revisions;
  std::vector<bool> are_untried;
  store::Changes changes;
};

// The changes that the store does not have yet. Each commit takes all of them, so many share one
// sync, and the store always holds a state that the engine really was in. One commit is under way
// at a time.
class Journal {
 public:
  using Shares = std::array<std::size_t, 3>;  // In rows, by Bulk.

  explicit Journal(Shares shares) : shares_(shares) {}

  void note(Task& task);
  // An absent record is deleted.
  void note_record(store::RecordKind kind, const std::string& name,
                   std::optional<std::string> record);
  Ticket note_next_id(TaskId id);
  // Somebody waits for the next commit. Otherwise changes gather for a few milliseconds.
  void flush() { has_changes_ = is_urgent_ = true; }

  // An attempt that has just been launched should end by `deadline`, which is sooner than a commit
  // takes, and its slot will then have another start to store. The next commit waits for that
  // start, so that one sync serves both.
  void expect_start(Time deadline);
  void note_expected_start() { expected_starts_ -= expected_starts_ > 0; }

  // Covers what is noted next.
  Ticket next() const { return open_; }
  // Covers everything noted so far.
  Ticket latest() const { return has_changes_ ? open_ : open_ - 1; }
  bool is_committed(Ticket ticket) const { return ticket <= committed_; }
  // For a ticket that is not committed: the next commit that will try it, which this flushes.
  Ticket await(Ticket ticket);

  // Whether such work may change the task now. While commits fail nothing would make room, so there
  // always is some. Call take_room() before the change.
  bool has_room(Bulk work, const Task& task) const;
  void take_room(Bulk work, const Task& task);
  bool has_room_for_records() const;
  // Whether any kind of work may be waiting for room.
  bool is_full() const;
  // When the next commit should begin; nothing if there is none to make, or one is under way.
  std::optional<Time> due_time(Time now);

  Commit begin();
  void succeed(const Commit& commit);
  // What is to be tried again must be noted again.
  void fail(Commit& commit, const std::string& reason, Time now);
  // For a commit whose fate is not known yet.
  void report_trouble(const std::string& reason) { trouble_ = failure_ = reason; }
  // Why the latest commit failed, or empty.
  const std::string& failure() const { return failure_; }
  // The same, until the store has taken new tasks or a probe. It may take other changes sooner.
  const std::string& trouble() const { return trouble_; }

 private:
  bool needs_room(const Task& task) const { return task.durable && task.ticket != open_; }

  const Shares shares_;
  Shares rows_taken_{};
  Commit noted_;
  std::uint64_t noted_bytes_ = 0;
  bool has_changes_ = false;
  bool is_urgent_ = false;
  std::optional<Time> first_noted_;

  Ticket open_ = 1;
  Ticket committed_ = 0;
  bool is_under_way_ = false;
  std::string failure_;
  std::string trouble_;
  Time retry_at_;
  std::size_t expected_starts_ = 0;
  Time expected_by_;
};

}  // namespace poold::engine
