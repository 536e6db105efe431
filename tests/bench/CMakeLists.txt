find_package(TBB REQUIRED)
pkg_check_modules(shared_grpc REQUIRED IMPORTED_TARGET grpc++ protobuf ncursesw absl_strings absl_synchronization)

poold_proto_library(echo_messages ROOT "${CMAKE_CURRENT_SOURCE_DIR}" PROTOS echo.proto USES static_protobuf)
poold_proto_library(echo_service GRPC ROOT "${CMAKE_CURRENT_SOURCE_DIR}" PROTOS echo.proto
  USES echo_messages static_grpc)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_target(benchmarks)
function(poold_benchmark name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(benchmarks ${name})
endfunction()

poold_benchmark(pool_bench pool_bench.cc poold_pool TBB::tbb)
poold_benchmark(decision_bench decision_bench.cc poold_engine PkgConfig::jemalloc)
poold_benchmark(echo_server echo_server.cc echo_service poold_api)
poold_benchmark(rpc_load "rpc_load.cc;rpc_latency.cc;rpc_throughput.cc"
  echo_service poold_client poold_services poold_api)

# poolctl's own objects, on the shared libraries.
set(archives poolctl_verbs poold_cron poold_client poold_services poold_api poold_messages poold_common)
list(TRANSFORM archives REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE archive_files)
poold_benchmark(poolctl_dynamic "${PROJECT_SOURCE_DIR}/client/poolctl/main.cc" ${archive_files}
                PkgConfig::shared_grpc archive csv)
add_dependencies(poolctl_dynamic ${archives})
foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS)
  set_property(TARGET poolctl_dynamic PROPERTY ${property} "$<TARGET_PROPERTY:poolctl,${property}>")
endforeach()
