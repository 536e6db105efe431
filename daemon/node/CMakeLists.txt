poold_library(poold_node
  SOURCES accounts.cc commands.cc crew.cc crews.cc keeper_link.cc launch.cc
          peeks.cc sleeps.cc warm_worker.cc worker_protocol.cc
  USES poold_model poold_keeper poold_output)
set_target_properties(poold_node PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
