poold_library(poold_failover
  SOURCES candidate.cc identity.cc leadership.cc leader_watcher.cc shared_settings.cc
  USES poold_postgres poold_rpc)
