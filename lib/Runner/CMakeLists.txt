# Like the runtime, the runner uses neither LLVM nor MLIR.
add_library(DTensorRunner STATIC
  Check.cpp
  CommandLine.cpp
  Difference.cpp
  Inputs.cpp
  Npy.cpp
  Npz.cpp
  Runner.cpp)
target_include_directories(DTensorRunner SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(DTensorRunner
  PUBLIC DTensorRuntime PRIVATE ${LIBZIP_LIBRARY})

add_library(DTensorStandalone STATIC Standalone.cpp)
