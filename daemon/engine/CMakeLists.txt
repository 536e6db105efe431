poold_library(poold_engine
  SOURCES admission.cc attempts.cc claims.cc commits.cc configure.cc dependencies.cc dispatch.cc
          history.cc journal.cc lifecycle.cc mailbox.cc pools.cc ready_queue.cc reservations.cc
          scheduler.cc shutdown.cc state.cc step.cc submission.cc sweeps.cc task.cc
  USES poold_model poold_store)
# As one unit, so that the small steps of a task's path are inlined into each other.
set_target_properties(poold_engine PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
