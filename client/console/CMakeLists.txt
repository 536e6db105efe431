find_program(NPM npm REQUIRED)
find_program(NODE node REQUIRED)

# Each stamp is inside the folder that its step makes, so that removing the folder repeats the step.
set(packages "${CMAKE_CURRENT_SOURCE_DIR}/node_modules/.package-lock.json")
add_custom_command(OUTPUT "${packages}"
  COMMAND "${NPM}" ci --prefer-offline --loglevel=error
  DEPENDS package-lock.json
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Installing the console's packages")

file(GLOB protos CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/proto/poold/v1/*.proto")
set(types "${CMAKE_CURRENT_SOURCE_DIR}/gen/poold/v1/task_pb.ts")
add_custom_command(OUTPUT "${types}"
  COMMAND "${NPM}" run --silent generate
  DEPENDS "${packages}" ${protos}
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Generating the console's types")
# All that tsc and eslint need.
add_custom_target(console_types DEPENDS "${types}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
set(bundle "${CMAKE_CURRENT_BINARY_DIR}/bundle")
set(gzipped "${bundle}/index.html.gz" "${bundle}/console.js.gz" "${bundle}/console.css.gz")
add_custom_command(OUTPUT ${gzipped} "${bundle}/notices"
  COMMAND "${NODE}" bundle.js "${bundle}"
  DEPENDS "${types}" bundle.js tsconfig.json ${sources}
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Bundling the console")

poold_library(poold_console SOURCES files.cc ${gzipped})
add_dependencies(poold_console console_types)
target_compile_definitions(poold_console PRIVATE POOLD_BUNDLE="${bundle}")
set_source_files_properties(files.cc PROPERTIES OBJECT_DEPENDS "${gzipped}")
# ccache cannot see what the assembler reads.
set_target_properties(poold_console PROPERTIES UNITY_BUILD OFF CXX_COMPILER_LAUNCHER "")
