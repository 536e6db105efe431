# Lets whatever links `target` include this folder's headers as "FOLDER/header.h", and nothing
# else: an include across layers that the link graph does not allow fails to build.
function(poold_expose_headers target)
  get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}" NAME)
  set(root "${PROJECT_BINARY_DIR}/include/${target}")
  file(MAKE_DIRECTORY "${root}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${root}/${folder}" SYMBOLIC)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${root}>")
endfunction()

# poold_library(NAME SOURCES file... [USES library...] [PRIVATELY library...])
function(poold_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES;PRIVATELY" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATELY})
  poold_expose_headers(${name})
endfunction()

# All that clang-tidy needs built.
add_custom_target(generated_sources)

# poold_proto_library(NAME ROOT folder PROTOS file... [GRPC] [USES library...])
# Compiles the messages of each file, or with GRPC its services.
function(poold_proto_library name)
  cmake_parse_arguments(ARG "GRPC" "ROOT" "PROTOS;USES" ${ARGN})
  set(out "${PROJECT_BINARY_DIR}/generated/${name}")
  file(MAKE_DIRECTORY "${out}")
  if(ARG_GRPC)
    set(suffix grpc.pb)
    set(generator "--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}" "--grpc_out=${out}")
  else()
    set(suffix pb)
    set(generator "--cpp_out=${out}")
  endif()
  set(sources)
  foreach(proto IN LISTS ARG_PROTOS)
    string(REGEX REPLACE "proto$" "${suffix}" stem "${out}/${proto}")
    add_custom_command(
      OUTPUT "${stem}.cc" "${stem}.h"
      COMMAND "${PROTOC}" ${generator} -I "${ARG_ROOT}" -I "${PROJECT_SOURCE_DIR}/proto" "${proto}"
      DEPENDS "${ARG_ROOT}/${proto}")
    list(APPEND sources "${stem}.cc")
  endforeach()
  add_custom_target(${name}_sources DEPENDS ${sources})
  add_dependencies(generated_sources ${name}_sources)
  add_library(${name} STATIC ${sources})
  add_dependencies(${name} ${name}_sources)
  target_compile_options(${name} PRIVATE -w)
  if(NOT ARG_GRPC)
    # protoc gives every file's tables the same names.
    set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  endif()
  target_include_directories(${name} SYSTEM PUBLIC "$<BUILD_INTERFACE:${out}>")
  target_link_libraries(${name} PUBLIC ${ARG_USES})
endfunction()
