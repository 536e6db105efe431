pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq>=14)
poold_library(poold_postgres
  SOURCES connection.cc database.cc election.cc postgres_store.cc reader.cc schema.cc session.cc
          statements.cc values.cc writer.cc
  USES poold_store poold_common
  PRIVATELY PkgConfig::libpq fmt::fmt)
