poold_library(poold_service
  SOURCES backup.cc capacity.cc task_counter.cc store_jobs.cc cleaning.cc grouping.cc matcher.cc queue_order.cc task_index.cc
          committer.cc driver.cc edits.cc gauge.cc nodes.cc pools.cc recovery.cc retention.cc retry.cc rights.cc service.cc
          submissions.cc tasks.cc views.cc
          activity.cc hooks.cc buckets.cc index_terms.cc schedules.cc
  USES poold_engine poold_node)
set_target_properties(poold_service PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
