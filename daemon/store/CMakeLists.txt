poold_proto_library(poold_records ROOT "${PROJECT_SOURCE_DIR}/daemon"
  PROTOS store/records.proto USES poold_messages)
poold_library(poold_store SOURCES reader.cc schema.cc sqlite.cc writer.cc
  USES poold_records
  PRIVATELY poold_common SQLite::SQLite3 fmt::fmt)
