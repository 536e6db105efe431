poold_proto_library(poold_records ROOT "${PROJECT_SOURCE_DIR}/daemon"
  PROTOS store/records.proto USES poold_messages)
poold_library(poold_store
  SOURCES expiry.cc labels.cc reader.cc request_filter.cc schema.cc search.cc sqlite.cc
          sqlite_export.cc sqlite_copy.cc sqlite_store.cc sqlite_vfs.cc summary.cc write_connection.cc writer.cc
  USES poold_records
  PRIVATELY poold_common SQLite::SQLite3 fmt::fmt)

add_subdirectory(postgres)
