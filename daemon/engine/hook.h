#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <map>

#include "engine/mailbox.h"

namespace poold::engine {

// See hooks.h.
struct Hook {
  // The end of a task, which the hook has yet to take.
  struct Delivery {
    std::uint32_t failures = 0;
    bool is_durable = true;
    std::uint64_t bytes_held = 0;  // In memory, by a task that is not durable.
  };

  absl::btree_map<TaskId, Delivery> backlog;
  std::uint64_t bytes_held = 0;
  // The deliveries that may be tried, as their task is stored, by the time of their next try.
  absl::btree_set<std::pair<Time, TaskId>> queue;
  TaskId running = 0;

  // Since this server started.
  std::string last_failure;  // Until a run succeeds.
  std::uint64_t given_up = 0;
  std::uint64_t dropped = 0;  // For want of room in the backlog.
};

// One try at delivering a task to a hook.
struct HookRun {
  std::string hook;
  TaskId task = 0;
  std::shared_ptr<const config::Settings> settings;  // As they were when the run began.
};

struct Hooks {
  // The hooks that have had a delivery. An earlier server may have left a backlog to one that is no
  // longer configured.
  std::map<std::string, Hook> by_name;
  // An effect. Whoever `runner` wakes takes these, and answers each with on_hook_ended().
  std::vector<HookRun> to_run;
  WaiterPtr runner;
  Time awaited_until;  // By a server that is stopping.
};

}  // namespace poold::engine
