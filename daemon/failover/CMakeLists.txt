poold_library(poold_failover
  SOURCES candidate.cc identity.cc leadership.cc lookout.cc shared_settings.cc
  USES poold_postgres poold_rpc)
