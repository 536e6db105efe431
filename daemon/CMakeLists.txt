foreach(layer pool output keeper config net store model connect engine node fleet service metrics rpc failover launcher)
  add_subdirectory(${layer})
endforeach()

add_executable(poold-server daemon.cc import.cc main.cc node_daemon.cc role.cc standby.cc startup.cc)
target_link_libraries(poold-server PRIVATE poold_failover poold_launcher poold_metrics poold_rpc)
if(NOT POOLD_SANITIZE)
  target_link_libraries(poold-server PRIVATE PkgConfig::jemalloc)
endif()
