poold_library(poold_api SOURCES pool_options.cc resources.cc values.cc
  USES poold_common poold_messages $<BUILD_INTERFACE:static_absl>)
target_compile_definitions(poold_api PRIVATE FMT_HEADER_ONLY)
