poold_library(poold_engine
  SOURCES admission.cc attempts.cc claims.cc commits.cc configure.cc dependencies.cc dispatch.cc
          earmarks.cc edits.cc explain.cc fleet.cc history.cc inventory.cc journal.cc keys.cc lanes.cc
          lifecycle.cc mailbox.cc placement.cc pools.cc ready_queue.cc remote_nodes.cc
          reservations.cc scheduler.cc shares.cc shutdown.cc sizer.cc sizing.cc starts.cc state.cc
          step.cc submission.cc sweeps.cc tally.cc task.cc task_queue.cc wait_queues.cc
          hooks.cc schedule_runs.cc schedules.cc
          activity.cc demand.cc end_times.cc feed.cc rolls.cc
  USES poold_model poold_store)
# As one unit, so that the small steps of a task's path are inlined into each other.
set_target_properties(poold_engine PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
