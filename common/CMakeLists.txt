poold_library(poold_common SOURCES files.cc locations.cc posix.cc text.cc units.cc version.cc)
# Header-only, so that poolctl has one shared library fewer to load.
target_compile_definitions(poold_common PRIVATE FMT_HEADER_ONLY)
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS POOLD_VERSION="${PROJECT_VERSION}")
