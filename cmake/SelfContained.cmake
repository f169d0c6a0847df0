# The binaries of `./dev wheel`, which need no LLVM, MLIR or BLAS to run.
#
#   libDTensorRuntime.so    the runtime, the runner and OpenBLAS
#   libDTensorCompiler.so   the other libraries, the tools' code, and what they
#                           use of LLVM and MLIR
#
# The tools and the Python module are thin clients of these two, and a program
# from dtensor-compile needs only the first. Only linking differs from the
# default build, so the two share a compiler cache.

set(exports ${CMAKE_CURRENT_LIST_DIR}/SelfContained.map)

# add_bundle(<name> WHOLE <library>... LINK <item>...)
# Makes lib<name>.so, of all of WHOLE and of what that needs from LINK.
function(add_bundle name)
  cmake_parse_arguments(ARG "" "" "WHOLE;LINK" ${ARGN})
  add_library(${name}Bundle SHARED
    ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/OlderGlibc.c)
  set_target_properties(${name}Bundle PROPERTIES
    OUTPUT_NAME ${name} LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
  # The targets themselves would bring the shared libraries that they link.
  add_dependencies(${name}Bundle ${ARG_WHOLE})
  list(TRANSFORM ARG_WHOLE REPLACE ".+" "$<TARGET_FILE:\\0>")
  target_link_libraries(${name}Bundle PRIVATE
    -Wl,--whole-archive ${ARG_WHOLE} -Wl,--no-whole-archive ${ARG_LINK})
  # lld searches archives in any order.
  target_link_options(${name}Bundle PRIVATE -fuse-ld=lld
    LINKER:--version-script=${exports},--gc-sections,--as-needed,-z,defs)
  install(TARGETS ${name}Bundle DESTINATION lib COMPONENT Tools)
endfunction()

find_library(OPENBLAS_ARCHIVE libopenblas.a REQUIRED)
add_bundle(DTensorRuntime WHOLE DTensorRunner DTensorRuntime
  LINK ${OPENBLAS_ARCHIVE} ${LIBZIP_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
# libgcc has the two functions for bf16 only from version 13.
target_link_options(DTensorRuntimeBundle PRIVATE
  LINKER:--defsym=__truncsfbf2=dtensorTruncateFloatToBFloat16
  LINKER:--defsym=__truncdfbf2=dtensorTruncateDoubleToBFloat16)

set(libraries ${DTENSOR_LIBRARIES})
list(REMOVE_ITEM libraries Runner Runtime)
list(TRANSFORM libraries PREPEND DTensor)
file(GLOB upstream ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
add_bundle(DTensorCompiler WHOLE ${libraries}
  LINK DTensorRuntimeBundle ${upstream} z zstd)

# The licences of what is linked in, and of what auditwheel will copy.
foreach(package libbz2-1.0 libopenblas-dev libssl3 libzip-dev libzstd1 llvm-22-dev)
  install(FILES /usr/share/doc/${package}/copyright RENAME ${package}.txt
    DESTINATION licenses COMPONENT Tools OPTIONAL)
endforeach()

# add_bundled_tool(<name> <source>)
# Puts the tool's code in the compiler's library, with another name for `main`,
# and makes a program that calls it.
function(add_bundled_tool name source)
  string(MAKE_C_IDENTIFIER ${name}_main entry)
  add_library(${entry} OBJECT ${source})
  dtensor_use_mlir(${entry})
  target_compile_definitions(${entry} PRIVATE main=${entry})
  target_sources(DTensorCompilerBundle PRIVATE $<TARGET_OBJECTS:${entry}>)
  file(CONFIGURE OUTPUT ${entry}.cpp CONTENT [[
int ${entry}(int, char **);
int main(int argc, char **argv) { return ${entry}(argc, argv); }
]])
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${entry}.cpp)
  target_link_libraries(${name} PRIVATE DTensorCompilerBundle)
endfunction()
