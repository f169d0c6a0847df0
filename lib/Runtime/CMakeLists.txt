# The runtime uses neither LLVM nor MLIR.
add_library(DTensorRuntime STATIC
  ABI.cpp
  Blas.cpp
  Endpoint.cpp
  Executable.cpp
  HostArray.cpp
  Npy.cpp
  Npz.cpp
  Reduce.cpp
  ShardedArray.cpp
  ThreadTeam.cpp
  ThreadTransport.cpp
  Waiting.cpp)
target_include_directories(DTensorRuntime SYSTEM PRIVATE
  ${OPENBLAS_INCLUDE_DIR} ${LIBZIP_INCLUDE_DIR})
target_link_libraries(DTensorRuntime PRIVATE
  ${OPENBLAS_LIBRARY} ${LIBZIP_LIBRARY} Threads::Threads)
# These loops have to be unswitched and vectorized.
set_source_files_properties(Reduce.cpp PROPERTIES COMPILE_OPTIONS -O3)
