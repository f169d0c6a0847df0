# Sets DTENSOR_LLVM_PREFIX to where an MLIR 22 is likely to be. This runs before
# project(), so that the Clang there can be the default compiler.

if(MLIR_DIR OR DEFINED ENV{MLIR_DIR})
  set(hint ${MLIR_DIR} $ENV{MLIR_DIR})
  list(GET hint 0 hint)
  get_filename_component(DTENSOR_LLVM_PREFIX ${hint}/../../.. ABSOLUTE)
else()
  find_path(DTENSOR_LLVM_PREFIX lib/cmake/mlir/MLIRConfig.cmake
    PATHS /usr/lib/llvm-22 NO_DEFAULT_PATH)
endif()

if(NOT CMAKE_TOOLCHAIN_FILE AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX}
   AND EXISTS ${DTENSOR_LLVM_PREFIX}/bin/clang++)
  set(CMAKE_CXX_COMPILER ${DTENSOR_LLVM_PREFIX}/bin/clang++)
  if(NOT CMAKE_C_COMPILER AND NOT DEFINED ENV{CC})
    set(CMAKE_C_COMPILER ${DTENSOR_LLVM_PREFIX}/bin/clang)
  endif()
endif()
