# What `cmake --install` copies. The component Tools runs programs, and
# Development is the package for find_package(DTensor).

include(CMakePackageConfigHelpers)

install(TARGETS dtensor-compile dtensor-lsp-server dtensor-opt dtensor-run
  DTensorPlugin
  RUNTIME DESTINATION bin COMPONENT Tools
  LIBRARY DESTINATION lib COMPONENT Tools)
# dtensor-compile links the archives, and a run loads the modules.
set(runtime DTensorStandalone DTensorMpiModule DTensorNcclModule)
if(NOT DTENSOR_SELF_CONTAINED)
  list(APPEND runtime DTensorMpi DTensorNccl)
endif()
foreach(target IN LISTS runtime)
  if(TARGET ${target})
    install(TARGETS ${target} DESTINATION lib COMPONENT Tools)
  endif()
endforeach()

foreach(name IN LISTS DTENSOR_LIBRARIES)
  set_target_properties(DTensor${name} PROPERTIES EXPORT_NAME ${name})
  if(name MATCHES "^(Runner|Runtime)$" AND NOT DTENSOR_SELF_CONTAINED)
    set(component Tools)
  else()
    set(component Development)
  endif()
  install(TARGETS DTensor${name} EXPORT DTensorTargets
    ARCHIVE DESTINATION lib COMPONENT ${component}
    INCLUDES DESTINATION include)
endforeach()
set_target_properties(DTensorCollectives PROPERTIES EXPORT_NAME Collectives)
install(TARGETS DTensorCollectives EXPORT DTensorTargets
  LIBRARY DESTINATION lib COMPONENT Development
  INCLUDES DESTINATION include)
install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/
  DESTINATION include COMPONENT Development
  FILES_MATCHING PATTERN *.h PATTERN *.inc PATTERN *.td
  PATTERN CMakeFiles EXCLUDE)

set(package lib/cmake/dtensor)
install(EXPORT DTensorTargets NAMESPACE DTensor::
  DESTINATION ${package} COMPONENT Development)
configure_package_config_file(cmake/DTensorConfig.cmake.in
  package/DTensorConfig.cmake INSTALL_DESTINATION ${package})
write_basic_package_version_file(package/DTensorConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/
  DESTINATION ${package} COMPONENT Development)
