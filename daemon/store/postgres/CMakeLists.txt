pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq>=14)
poold_library(poold_postgres
  SOURCES archive.cc connection.cc connection_pool.cc database.cc election.cc host_order.cc
          import.cc postgres_store.cc reader.cc roster.cc schema.cc session.cc statements.cc
          values.cc writer.cc
  USES poold_store poold_output
  PRIVATELY PkgConfig::libpq OpenSSL::SSL fmt::fmt)
