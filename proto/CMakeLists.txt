set(services poold/v1/activity_service.proto poold/v1/console_service.proto
             poold/v1/daemon_service.proto poold/v1/node_service.proto poold/v1/pool_service.proto
             poold/v1/schedule_service.proto poold/v1/task_service.proto)
poold_proto_library(poold_messages ROOT "${CMAKE_CURRENT_SOURCE_DIR}"
  PROTOS poold/v1/error.proto poold/v1/pool.proto poold/v1/resource.proto poold/v1/task.proto
         ${services}
  USES $<BUILD_INTERFACE:static_protobuf>)
poold_proto_library(poold_services GRPC ROOT "${CMAKE_CURRENT_SOURCE_DIR}"
  PROTOS ${services}
  USES poold_messages $<BUILD_INTERFACE:static_grpc>)
