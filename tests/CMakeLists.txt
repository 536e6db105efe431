find_package(GTest REQUIRED)

# Tests labelled "core" use no gRPC, and also run under the sanitizers.
function(poold_test name)
  cmake_parse_arguments(ARG "" "LABEL" "SOURCES;USES" ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${ARG_SOURCES})
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE POOLD_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${ARG_USES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS "${ARG_LABEL}" TIMEOUT 600)
  add_dependencies(unit_tests ${name})
  if(ARG_LABEL STREQUAL core)
    add_dependencies(sanitized_tests ${name})
  endif()
endfunction()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_target(unit_tests)
add_custom_target(sanitized_tests)

poold_test(pool_tests LABEL core USES poold_pool
  SOURCES pool/conformance_test.cc pool/stress_test.cc pool/thread_pool_test.cc)
# By itself, because it replaces operator new.
poold_test(footprint_test USES poold_pool SOURCES pool/footprint_test.cc)
poold_test(core_tests LABEL core USES poold_connect poold_launcher spdlog::spdlog
  SOURCES common/values_test.cc fuzz/parsers.cc fuzz/replay_test.cc output/log_test.cc
          service/race_test.cc service/task_index_test.cc)
poold_test(outer_parsers_test USES poolctl_verbs poold_net poold_postgres
  SOURCES fuzz/outer_parsers.cc fuzz/replay_test.cc)
poold_test(config_tests LABEL core USES poold_config SOURCES config/detection_test.cc)
poold_test(launcher_tests LABEL core USES poold_launcher
  SOURCES launcher/rule_test.cc launcher/slurm_test.cc)
poold_test(node_tests LABEL core USES poold_node SOURCES node/grants_test.cc)
# It has one thread, so ThreadSanitizer would spend minutes on finding nothing.
if(NOT POOLD_SANITIZE STREQUAL thread)
  set(engine_label LABEL core)
endif()
poold_test(engine_tests ${engine_label} USES poold_service
  SOURCES engine/conformance_test.cc engine/fake_node.cc engine/fake_remote.cc
          engine/sharing_test.cc engine/invariants.cc engine/rules_test.cc
          engine/sizer_test.cc engine/witness.cc engine/world.cc
          engine/schedules_test.cc
          engine/activity_test.cc engine/demand_test.cc engine/follower.cc
          engine/simulation/checks.cc engine/simulation/client_moves.cc engine/simulation/node_moves.cc
          engine/simulation/operator_moves.cc engine/simulation/server_moves.cc
          engine/simulation/simulation.cc engine/simulation/simulation_test.cc)
if(POOLD_SANITIZE)
  set_tests_properties(engine_tests PROPERTIES
    ENVIRONMENT "POOLD_SIMULATION_SEEDS=30;GTEST_FILTER=-Cores/SizerTest.*/64")
endif()
# By itself, because it replaces fsync.
poold_test(store_tests LABEL core USES poold_store
  SOURCES store/migration_test.cc store/request_filter_test.cc store/sqlite_test.cc store/store_test.cc)
poold_test(postgres_tests USES poold_net poold_postgres OpenSSL::SSL
  SOURCES store/postgres/cluster.cc store/postgres/election_test.cc store/postgres/failure_test.cc
          store/postgres/load_test.cc store/postgres/opening_test.cc store/postgres/proxy.cc
          store/postgres/output_test.cc store/postgres/roster_test.cc store/postgres/tcp_test.cc
          store/store_test.cc)
target_compile_definitions(postgres_tests PRIVATE
  POOLD_UNPACKED_POSTGRES="${PROJECT_SOURCE_DIR}/build/postgresql")

if(POOLD_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_parsers fuzz/parsers.cc)
  target_link_libraries(fuzz_parsers PRIVATE poold_connect poold_launcher -fsanitize=fuzzer)
  add_executable(fuzz_outer_parsers fuzz/outer_parsers.cc)
  target_link_libraries(fuzz_outer_parsers PRIVATE poolctl_verbs poold_net poold_postgres -fsanitize=fuzzer)
endif()

if(POOLD_BENCHMARKS)
  add_subdirectory(bench)
endif()
