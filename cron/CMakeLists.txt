poold_library(poold_cron SOURCES expression.cc timetable.cc USES poold_common static_absl)
target_compile_definitions(poold_cron PRIVATE FMT_HEADER_ONLY)
