#pragma once

#include "store/store.h"
#include "task/task.h"

namespace poold::task {

class Engine;

// Keeps the store and the output files within [retention]. Runs on the journal's thread, between
// commits.
class Retention {
 public:
  explicit Retention(Engine& engine) : engine_(engine) {}

  // Does a little if anything is due, and returns how soon it wants to be called again.
  Duration tend(std::size_t tasks_written);
  // Gives some of the database's free space back to the system. True if there is more.
  bool shrink();

 private:
  // Whether there is more to do.
  bool prune(const config::Retention& bounds, std::size_t limit);

  Engine& engine_;
  Clock::time_point next_round_;
  std::size_t written_since_round_ = 0;
  bool can_shrink_ = false;
};

void remove_output(const std::filesystem::path& state_dir, TaskId task, int attempts);

// Removes output that belongs to no task, as that of an earlier server's non-durable ones.
void remove_orphaned_output(Engine& engine);

}  // namespace poold::task
