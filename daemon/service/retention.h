#pragma once

#include "service/driver.h"
#include "store/store.h"

namespace poold::service {

// Keeps the store and the output files within [retention]. Runs on the store's thread, a slice at a
// time between commits.
class Retention {
 public:
  Retention(Driver& driver, store::Store& store, node::Node& node)
      : driver_(driver), store_(store), node_(node) {}

  // Does a little if anything is due, and returns when it wants to be called again.
  model::Time prune_some(std::size_t tasks_just_written);
  // Gives some of the database's free space back to the system. False if there is no more to do.
  bool shrink();

 private:
  // How many tasks it removed.
  std::size_t prune_slice(const config::Settings& settings);

  Driver& driver_;
  store::Store& store_;
  node::Node& node_;
  model::Time next_round_;
  bool has_written_since_round_ = false;
  bool can_shrink_ = false;
};

// Removes output that belongs to no task, as that of an earlier server's non-durable ones.
void remove_orphaned_output(const std::filesystem::path& state_dir,
                            const std::function<bool(model::TaskId)>& exists);

}  // namespace poold::service
