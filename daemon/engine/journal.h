#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/task.h"

namespace poold::engine {

// One commit, on its way to the store and back.
struct Commit {
  // Copies in the large parts. They no longer change, so this needs no lock.
  void complete();

  Ticket ticket = 0;
  std::vector<TaskPtr> tasks;  // In the order of changes.tasks.
  store::Changes changes;
};

// The changes that the store does not have yet. Each commit takes all of them, so many share one
// sync, and the store always holds a state that the engine really was in. One commit is under way
// at a time.
class Journal {
 public:
  explicit Journal(std::size_t rows_per_commit) : rows_per_commit_(rows_per_commit) {}

  void note(Task& task);
  // An absent record is deleted.
  void note_record(store::RecordKind kind, const std::string& name,
                   std::optional<std::string> record);
  Ticket note_next_id(TaskId id);
  // Somebody waits for the next commit. Otherwise changes gather for a few milliseconds.
  void flush() { has_changes_ = is_urgent_ = true; }

  // A slot that has just been set going will be back by `deadline` with its next start to store,
  // sooner than a commit takes. So the next commit waits for it, and one sync serves both.
  void expect_start(Time deadline);
  void note_expected_start() { expected_starts_ -= expected_starts_ > 0; }

  // Covers everything noted so far.
  Ticket latest() const { return has_changes_ ? open_ : open_ - 1; }
  bool is_committed(Ticket ticket) const { return ticket <= committed_; }
  // For a ticket that is not committed: the next commit that will try it, which this flushes.
  Ticket await(Ticket ticket);

  // Bulk work waits for this, which keeps every commit short. While commits fail nothing would
  // make room, so there always is.
  bool has_room() const;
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
  const std::size_t rows_per_commit_;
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
