find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The build tree holds an importable package: the module, and links to the
# sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/dtensor)
file(MAKE_DIRECTORY ${package})
file(GLOB links ${package}/*)
foreach(link ${links})
  if(NOT EXISTS ${link}) # Its source has moved.
    file(REMOVE ${link})
  endif()
endforeach()
file(GLOB sources CONFIGURE_DEPENDS dtensor/*)
list(FILTER sources EXCLUDE REGEX "/__pycache__$")
foreach(source ${sources})
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  list(APPEND linked ${package}/${name})
endforeach()

# As pip would, for a Python that may not write bytecode itself. Without it an
# import takes more than twice as long.
add_custom_target(DTensorBytecode ALL
  COMMAND ${Python_EXECUTABLE} -m compileall -q ${linked})

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/dtensor_tools
  ${CMAKE_CURRENT_BINARY_DIR}/dtensor_tools SYMBOLIC)

# STABLE_ABI takes effect only in a wheel for Python 3.12 or later.
nanobind_add_module(_native STABLE_ABI NB_DOMAIN dtensor NB_SUPPRESS_WARNINGS
  NativeModule.cpp)
if(DTENSOR_SELF_CONTAINED)
  target_link_libraries(_native PRIVATE DTensorCompilerBundle)
else()
  target_link_libraries(_native PRIVATE DTensorCAPI)
endif()
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

# In a wheel, the package's folder is the prefix.
if(SKBUILD)
  install(TARGETS _native DESTINATION . COMPONENT Tools)
  file(GLOB licence ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
  if(licence)
    install(FILES ${licence} RENAME nanobind.txt DESTINATION licenses COMPONENT Tools)
  endif()
endif()
