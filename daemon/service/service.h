#pragma once

#include <map>
#include <memory>

#include "common/mutex.h"
#include "poold/v1/daemon_service.pb.h"
#include "service/activity.h"
#include "service/backup.h"
#include "service/capacity.h"
#include "service/cleaning.h"
#include "service/edits.h"
#include "service/nodes.h"
#include "service/pools.h"
#include "service/retry.h"
#include "service/schedules.h"
#include "service/task_counter.h"
#include "service/term.h"

namespace poold::service {

class Committer;

// The daemon as a whole, at one moment.
struct Status {
  bool is_stopping = false;
  bool is_restarting = false;
  std::string store_failure;  // Why the store takes no new tasks, or empty.
  std::uint64_t waiting = 0;
  std::uint64_t queued = 0;
  std::uint64_t running = 0;

  std::uint64_t unfinished() const { return waiting + queued + running; }
};

// All that `rpc` and `metrics` see of the engine: requests in, values out, and no lock.
// Thread-safe. Nothing here blocks unless it says so.
class Service {
 public:
  // Takes up the work in the store, to go on at begin_serving(). Throws std::runtime_error, or for
  // a bad plugin std::invalid_argument. `on_exit` is called when `shutdown --exit` is done.
  // `term` is for a store that is shared with other servers.
  Service(config::Settings settings, store::Store& store, node::Node& node,
          std::function<void()> on_exit, const Term* term = nullptr);
  // Closes the node.
  ~Service();

  Pools& pools() { return pools_; }
  Nodes& nodes() { return nodes_; }
  Schedules& schedules() { return schedules_; }
  Activity activity() { return Activity(*driver_); }
  Capacity capacity() { return {*driver_, store_}; }
  Tasks& tasks() { return tasks_; }
  Submissions& submissions() { return submissions_; }
  Edits edits() { return {*driver_, tasks_}; }
  Retry::Parts retry_parts() { return {*driver_, store_, tasks_, submissions_}; }
  TaskCounter::Parts counter_parts() { return {*driver_, store_, tasks_}; }
  Cleaning::Parts cleaning_parts();
  Backup::Parts backup_parts();

  std::shared_ptr<const config::Settings> settings() const;
  // Holds the output of durable tasks' ended attempts. Null if the state folder does.
  output::Archive* archive() { return store_.archive(); }
  const Term* term() const { return term_; }
  Status status();
  model::Histogram commit_latency() const;
  // What is wrong with the warm workers, schedules and hooks of the caller's pools.
  std::vector<std::string> warnings(const Caller& caller);

  // Null if every change so far is stored. Otherwise `wake` is called once that has been tried.
  std::shared_ptr<const engine::CommitWaiter> await_commit(std::function<void()> wake);
  // The first blocks. An absent record is deleted.
  std::map<std::string, std::string> stored_tokens();
  void store_token(const std::string& name, std::optional<std::string> record);
  void store_fleet_record(const std::string& name, std::string record);

  // Applies all of `settings` that can change while the daemon runs, or throws a Refusal or
  // std::invalid_argument and changes nothing. Blocks, and is for one thread at a time.
  v1::ReloadResponse reload(config::Settings settings);

  // The server's life, in this order.
  void begin_serving();
  // Starts no more calls of warm workers, and returns how many are in flight.
  std::size_t drain_worker_calls();
  // Starts nothing more. Durable tasks stay as they are for the next server.
  void freeze(bool to_restart);
  // After a freeze: the running tasks that will not outlive this server, and whether all else that
  // it brought about is done.
  std::size_t tasks_in_flight();
  bool is_frozen();
  void interrupt_tasks_in_flight();
  // Commits what is left. Blocks.
  void close_store();

 private:
  store::Store& store_;
  node::Node& node_;
  const Term* const term_;
  mutable Mutex mutex_;
  // A copy of the engine's pointer, so that reading the settings does not take the engine's lock.
  std::shared_ptr<const config::Settings> settings_ ABSL_GUARDED_BY(mutex_);
  const std::unique_ptr<Driver> driver_;
  Tasks tasks_;
  Submissions submissions_;
  Pools pools_;
  Nodes nodes_;
  Schedules schedules_{*driver_, node_};
  std::unique_ptr<Committer> committer_;
};

}  // namespace poold::service
