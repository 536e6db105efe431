poold_proto_library(poold_fleet_protocol ROOT "${PROJECT_SOURCE_DIR}/daemon"
  PROTOS fleet/protocol.proto USES poold_messages)

poold_library(poold_fleet
  SOURCES agent.cc downloads.cc greeting.cc orders.cc output_reads.cc pieces.cc profiles.cc
          remote_reads.cc reports.cc uplink.cc
  USES poold_fleet_protocol poold_node)
set_target_properties(poold_fleet PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
