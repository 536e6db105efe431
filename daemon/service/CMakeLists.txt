poold_library(poold_service
  SOURCES activity.cc backup.cc buckets.cc capacity.cc cleaning.cc committer.cc driver.cc edits.cc
          grouping.cc hooks.cc index_terms.cc load_sampler.cc matcher.cc nodes.cc pools.cc
          queue_order.cc recovery.cc retention.cc retry.cc rights.cc schedules.cc service.cc
          store_jobs.cc submissions.cc task_counter.cc task_index.cc tasks.cc views.cc
  USES poold_engine poold_node)
set_target_properties(poold_service PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
