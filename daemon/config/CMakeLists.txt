poold_library(poold_config
  SOURCES address.cc command_line.cc detection.cc file.cc node_options.cc pool_rules.cc pool_tables.cc
          resource_tables.cc schedule_rules.cc schedule_tables.cc
          toml_reader.cc users_table.cc common_keys.cc
          hook_tables.cc launcher_tables.cc
  USES poold_api poold_cron poold_pool fmt::fmt
  PRIVATELY tomlplusplus::tomlplusplus)
