#pragma once

#include "poold/v1/schedule_service.pb.h"
#include "service/tasks.h"

namespace poold::engine {
struct State;
}

namespace poold::service {

// Administering schedules. Thread-safe, and nothing blocks unless it says so. Functions that can
// refuse throw a Refusal or std::invalid_argument, and then have changed nothing.
class Schedules {
 public:
  Schedules(Driver& driver, node::Node& node) : driver_(driver), node_(node) {}

  // Blocks, to read the time zone.
  v1::Schedule create(const Caller& caller, const std::string& name, v1::ScheduleSpec spec);
  v1::Schedule get(const Caller& caller, const std::string& name);
  v1::ListSchedulesResponse list(const Caller& caller, const v1::ListSchedulesRequest& request);
  v1::Schedule set_paused(const Caller& caller, const std::string& name, bool is_paused);
  void remove(const Caller& caller, const std::string& name);

  // The new task. Empty if the last run has to end first; the mailbox gets that end.
  Snapshot run(const Caller& caller, const std::string& name, const MailboxPtr& mailbox);
  // Whether the store has refused that task.
  bool was_withdrawn(const Snapshot& run);

  // Of the caller's pools: the schedules that do not run as their makers expect.
  std::vector<std::string> warnings(const Caller& caller);

 private:
  Driver& driver_;
  node::Node& node_;
};

// For recovery. Blocks, and throws a StoreError.
void load_schedules(engine::State& state, store::Store& store);

}  // namespace poold::service
