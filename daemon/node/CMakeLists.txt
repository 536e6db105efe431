poold_library(poold_node
  SOURCES accounts.cc begun_log.cc commands.cc crew.cc crews.cc exchange.cc keeper_link.cc launch.cc
          lease.cc local_node.cc native.cc peeks.cc sleeps.cc warm_worker.cc worker_protocol.cc
  USES poold_model poold_keeper poold_output)
set_target_properties(poold_node PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
