#pragma once

#include "common/cleanup.h"
#include "service/driver.h"
#include "service/task_index.h"
#include "store/store.h"

namespace poold::service {

// Keeps the store and the output files within [retention]. Runs on the store's thread, a slice at a
// time between commits.
class Retention {
 public:
  Retention(Driver& driver, store::Store& store, node::Node& node, TaskIndex& index)
      : driver_(driver), store_(store), node_(node), index_(index) {}

  // Does a little if anything is due, and returns when it wants to be called again.
  model::Time prune_some(std::size_t tasks_just_written);
  // Gives some of the database's free space back to the system. False if there is no more to do.
  bool shrink();
  // Removes those of these ended tasks that are not in use, and returns how many. Throws a Refusal
  // during a backup, or a StoreError.
  std::size_t remove(std::vector<store::Expired> tasks);

  // For any thread. Nothing is removed until the result ends. Throws a Refusal during a backup.
  Cleanup hold_for_backup();

 private:
  // How many tasks it removed.
  std::size_t prune_slice(const config::Settings& settings);
  void erase(std::span<const store::Expired> tasks);

  Driver& driver_;
  store::Store& store_;
  node::Node& node_;
  TaskIndex& index_;
  // Shared with the hold, which may outlive this.
  const std::shared_ptr<std::atomic<bool>> is_held_ = std::make_shared<std::atomic<bool>>(false);
  model::Time next_round_;
  bool has_written_since_round_ = false;
  bool can_shrink_ = false;
};

// Removes output that belongs to no task, as that of an earlier server's non-durable ones.
void remove_orphaned_output(const std::filesystem::path& state_dir,
                            const std::function<bool(model::TaskId)>& exists);

}  // namespace poold::service
