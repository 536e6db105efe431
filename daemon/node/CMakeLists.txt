poold_library(poold_node
  SOURCES absent_users.cc accounts.cc begun_log.cc call_log.cc commands.cc worker_group.cc worker_groups.cc
          described_groups.cc
          devices.cc exchange.cc grants.cc keeper_link.cc launch.cc lease.cc
          local_node.cc native.cc peeks.cc programs.cc sleeps.cc slots.cc uploads.cc
          rolls.cc warm_worker.cc worker_protocol.cc
  USES poold_model poold_keeper poold_output)
set_target_properties(poold_node PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
