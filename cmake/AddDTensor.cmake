# Helpers that declare dtensor's generated files and libraries.

# Every generated header; whatever uses MLIR waits for it.
add_custom_target(DTensorGenerated)

# dtensor_tablegen(<file.td> <output> <flag> [<output> <flag>]...)
# A flag may hold several space-separated options.
function(dtensor_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  set(TABLEGEN_OUTPUT)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    get_filename_component(directory ${output} DIRECTORY)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${directory})
    mlir_tablegen(${output} ${flags})
  endwhile()
  string(MAKE_C_IDENTIFIER "DTensorGen_${output}" target)
  add_custom_target(${target} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(DTensorGenerated ${target})
endfunction()

# Makes <target> compile against MLIR, through the shared precompiled header.
function(dtensor_use_mlir target)
  add_dependencies(${target} DTensorGenerated)
  target_link_libraries(${target} PUBLIC MLIR LLVM)
  target_precompile_headers(${target} REUSE_FROM DTensorPCH)
  # The header is compiled with -fPIC, where a program would get -fPIE.
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
endfunction()

# add_dtensor_library(<name> <source>... [LINK <library>...])
function(add_dtensor_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  dtensor_use_mlir(${name})
endfunction()
