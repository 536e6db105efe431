poold_proto_library(poold_keeper_protocol ROOT "${PROJECT_SOURCE_DIR}/daemon"
  PROTOS keeper/protocol.proto)

# The part that the server uses too. Each program brings its own protobuf runtime.
poold_library(poold_keeper SOURCES boot_timer.cc cgroup.cc channel.cc home.cc ledger.cc log.cc log_sink.cc monitor.cc
  scratch.cc
  USES poold_common poold_keeper_protocol spdlog::spdlog)

add_executable(poold background.cc capture.cc files.cc keeper.cc launch.cc lease_watch.cc lock_files.cc
  main.cc process.cc server_process.cc spawn.cc)
# A child that shares the keeper's memory must never enter the dynamic loader.
target_link_options(poold PRIVATE -Wl,-z,now)
target_link_libraries(poold PRIVATE poold_keeper poold_output static_protobuf_lite PkgConfig::systemd)
