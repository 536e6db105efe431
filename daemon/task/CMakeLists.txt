poold_library(poold_task
  SOURCES admission.cc attempt.cc caller.cc cancel.cc configure.cc engine.cc histogram.cc history.cc
          inbox.cc journal.cc lifecycle.cc listing.cc pools.cc recovery.cc renewal.cc request_ids.cc
          retention.cc room.cc shutdown.cc spec.cc stats.cc submission.cc task.cc timers.cc views.cc
  USES poold_exec poold_store)
