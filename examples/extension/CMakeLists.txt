# A project of its own, with an op that dtensor partitions. Build it with
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<where dtensor is installed>
cmake_minimum_required(VERSION 3.20)
project(DTensorExample LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 17)

if(NOT TARGET DTensor::Driver)
  find_package(DTensor REQUIRED)
endif()
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR})

set(LLVM_TARGET_DEFINITIONS Example.td)
mlir_tablegen(ExampleDialect.h.inc -gen-dialect-decls)
mlir_tablegen(ExampleDialect.cpp.inc -gen-dialect-defs)
mlir_tablegen(ExampleOps.h.inc -gen-op-decls)
mlir_tablegen(ExampleOps.cpp.inc -gen-op-defs)
add_custom_target(ExampleGenerated DEPENDS ${TABLEGEN_OUTPUT})

add_executable(example-run Example.cpp)
add_dependencies(example-run ExampleGenerated)
target_link_libraries(example-run PRIVATE DTensor::Driver)
