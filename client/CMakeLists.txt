poold_library(poold_client SOURCES batch.cc client.cc connection.cc features.cc options.cc
  USES poold_messages
  PRIVATELY poold_services poold_api)
add_library(poold::client ALIAS poold_client)
set_target_properties(poold_client PROPERTIES EXPORT_NAME client)
target_compile_features(poold_client PUBLIC cxx_std_20)

add_subdirectory(console)
add_subdirectory(poolctl)
