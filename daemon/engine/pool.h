#pragma once

#include <absl/container/node_hash_map.h>

#include <list>
#include <map>
#include <optional>
#include <string>

#include "engine/activity.h"
#include "engine/key.h"
#include "engine/node.h"
#include "engine/scheduler.h"
#include "engine/sizer.h"
#include "engine/submission.h"
#include "model/histogram.h"

namespace poold::engine {

struct Pool {
  explicit Pool(const std::string& its_name) : name(its_name), scheduler(its_name) {}

  const v1::PoolConfig& config() const { return profile->config; }
  std::uint64_t started_or_queued() const {
    return tasks_in[v1::TASK_STATE_QUEUED] + tasks_in[v1::TASK_STATE_RUNNING];
  }
  std::uint64_t unfinished() const {
    return started_or_queued() + tasks_in[v1::TASK_STATE_WAITING];
  }

  const std::string name;
  model::ProfilePtr profile;
  std::optional<v1::PoolConfig> configured;  // What the file said when it was last applied.
  v1::PoolState state = v1::POOL_STATE_RUNNING;
  bool paused = false;
  bool dormant = false;   // Gone from the file, and here only to keep its tasks.
  bool is_sized = false;  // It was given a core or a max. Otherwise it grows with the fleet.
  std::optional<std::uint32_t> target;  // If set, both core and max.
  std::optional<Sizer> sizer;           // While it sizes itself and has work; see sizing.h.
  std::uint64_t completed_when_sized = 0;

  Scheduler scheduler;
  Serial serials = 0;
  absl::node_hash_map<const model::Spec::Shared*, Lane, SameLane, SameLane> lanes;
  // The lane that was last asked for, which is kept even while it has no tasks, and by whom.
  Lane* latest_lane = nullptr;
  std::shared_ptr<const model::Spec::Shared> latest_spec;
  absl::node_hash_map<std::uint64_t, Share> shares;                  // By owner.
  absl::flat_hash_map<std::string_view, std::unique_ptr<Key>> keys;  // By their own text.

  // Its nodes; see fleet.h.
  ServedPool local;
  bool has_fleet = false;  // Remote nodes serve it, or may come to.
  std::size_t remote_slots = 0;
  std::size_t running_locally = 0;
  std::size_t local_limit = SIZE_MAX;
  bool lacks_room = false;  // It is in State::pools_lacking_room.
  std::uint64_t latest_start = 0;

  // See wait_queues.h.
  std::list<SubmissionPtr> wait_queue;
  std::map<Serial, std::list<SubmissionPtr>> gates;
  std::uint64_t wait_queue_bytes = 0;

  // See reservations.h.
  std::size_t reserved_at_node = 0;
  bool is_recalling = false;
  std::optional<Duration> typical_run_time;
  Time latest_end;

  bool needs_dispatch = false;
  std::optional<Time> timer;
  std::size_t slots_at_node = 0;  // The most that the node may be keeping warm workers for.

  // How many tasks are in each state now, or for a final state, have reached it.
  std::array<std::uint64_t, v1::TaskState_ARRAYSIZE> tasks_in{};
  std::uint64_t completed = 0;
  std::uint64_t rejected = 0;
  std::uint64_t caller_runs = 0;
  model::Histogram queue_wait;
  model::Histogram run_time;
  Activity activity;
};

}  // namespace poold::engine
