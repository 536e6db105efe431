include(CMakePackageConfigHelpers)

install(TARGETS poold poold-server poolctl)
install(DIRECTORY config/systemd DESTINATION lib)
install(FILES config/sysusers.conf DESTINATION lib/sysusers.d RENAME poold.conf)
install(FILES config/poold.toml config/node.toml config/alerts.yml config/local-users.conf
        DESTINATION share/poold)
install(FILES config/completion.zsh DESTINATION share/zsh/vendor-completions RENAME _poolctl)
install(DIRECTORY proto/poold DESTINATION share/poold/proto)
install(DIRECTORY docs examples DESTINATION share/doc/poold PATTERN __pycache__ EXCLUDE)
install(FILES README.md config/copyright DESTINATION share/doc/poold)
# The notices of the libraries that are linked statically, or are only headers.
foreach(library absl archive asio c-ares cli11 fmt grpc ncurses protobuf re2 utfcpp)
  file(REAL_PATH /usr/share/doc/lib${library}-dev/copyright notice)
  install(FILES "${notice}" DESTINATION share/doc/poold/third-party RENAME ${library} OPTIONAL)
endforeach()
install(FILES "${PROJECT_BINARY_DIR}/client/console/bundle/notices" DESTINATION share/doc/poold/third-party
        RENAME console)

function(poold_install_manual program summary)
  set(page "${PROJECT_BINARY_DIR}/${program}.1")
  add_custom_command(OUTPUT "${page}" VERBATIM
    COMMAND "${PROJECT_SOURCE_DIR}/cmake/man-page.sh" "$<TARGET_FILE:${program}>" "${summary}" "${page}"
    DEPENDS ${program} ${ARGN} cmake/man-page.sh)
  add_custom_target(${program}_manual ALL DEPENDS "${page}")
  install(FILES "${page}" DESTINATION share/man/man1)
  install(FILES config/completion.bash DESTINATION share/bash-completion/completions RENAME ${program})
endfunction()

if(NOT POOLD_SANITIZE)
  poold_install_manual(poold "run tasks on named thread pools" poold-server)
  poold_install_manual(poolctl "submit tasks to poold and administer it")
endif()

# The libraries, for find_package(poold).
file(GLOB pool_headers daemon/pool/*.h)
install(FILES ${pool_headers} DESTINATION include/poold/pool)
install(FILES client/batch.h client/client.h DESTINATION include/poold/client)
install(FILES daemon/node/plugin.h DESTINATION include/poold)
install(DIRECTORY "${PROJECT_BINARY_DIR}/generated/poold_messages/poold" DESTINATION include
        FILES_MATCHING PATTERN "*.h")
target_link_libraries(poold_messages PUBLIC $<INSTALL_INTERFACE:PkgConfig::poold_grpc>)
install(TARGETS poold_pool EXPORT pool ARCHIVE DESTINATION lib/poold INCLUDES DESTINATION include)
install(TARGETS poold_client poold_services poold_api poold_messages poold_common EXPORT client
        ARCHIVE DESTINATION lib/poold INCLUDES DESTINATION include)
install(EXPORT pool NAMESPACE poold:: DESTINATION lib/cmake/poold)
install(EXPORT client NAMESPACE poold:: DESTINATION lib/cmake/poold)
write_basic_package_version_file(poold-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/poold-config.cmake "${PROJECT_BINARY_DIR}/poold-config-version.cmake"
        DESTINATION lib/cmake/poold)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The poold project")
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, init-system-helpers (>= 1.54~), ncurses-base, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libgrpc++-dev)
set(CPACK_PACKAGE_DESCRIPTION "A daemon that admits tasks by the rules of Java's ThreadPoolExecutor,\nkeeps them across crashes, and its client poolctl.")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA config/debian/*)
include(CPack)
