# The runtime uses neither LLVM nor MLIR.
add_library(DTensorRuntime STATIC
  ABI.cpp
  Blas.cpp
  Endpoint.cpp
  Executable.cpp
  HostArray.cpp
  HostDevice.cpp
  Image.cpp
  Reduce.cpp
  Runs.cpp
  SharedGroup.cpp
  ShardedArray.cpp
  ThinProducts.cpp
  ThreadTeam.cpp
  ThreadTransport.cpp
  Transport.cpp
  Waiting.cpp
  Watchdog.cpp
  World.cpp)
target_include_directories(DTensorRuntime SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
target_link_libraries(DTensorRuntime PRIVATE
  ${OPENBLAS_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})

# For a program that another compiler has made. It holds all of ABI.cpp.
add_library(DTensorCollectives SHARED Collectives.cpp)
add_library(DTensor::Collectives ALIAS DTensorCollectives)
target_link_libraries(DTensorCollectives PRIVATE DTensorRuntime)
target_link_options(DTensorCollectives PRIVATE -Wl,-u,dtensorRank -Wl,--as-needed)

# These loops have to be unswitched and vectorized.
set_source_files_properties(Reduce.cpp PROPERTIES COMPILE_OPTIONS -O3)

# An optional transport is built twice over: as <name>.so, which is loaded when
# it is asked for, and as an archive for dtensor-compile to link.
function(add_dtensor_transport name)
  cmake_parse_arguments(ARG "" "" "INCLUDE;LINK" ${ARGN})
  add_library(${name}Objects OBJECT ${ARG_UNPARSED_ARGUMENTS})
  target_include_directories(${name}Objects SYSTEM PRIVATE ${ARG_INCLUDE})
  add_library(${name} STATIC $<TARGET_OBJECTS:${name}Objects>)
  add_library(${name}Module MODULE $<TARGET_OBJECTS:${name}Objects>)
  target_link_libraries(${name}Module PRIVATE DTensorRuntime ${ARG_LINK})
  target_link_options(${name}Module PRIVATE -Wl,--as-needed)
  set_target_properties(${name}Module PROPERTIES OUTPUT_NAME ${name} PREFIX "")
endfunction()

if(DTENSOR_MPI_LIBRARIES)
  add_dtensor_transport(DTensorMpi MPI/MpiCalls.cpp MPI/MpiWorld.cpp
    INCLUDE ${MPI_C_INCLUDE_DIRS} LINK ${DTENSOR_MPI_LIBRARIES})
  target_compile_definitions(DTensorMpiObjects PRIVATE OMPI_SKIP_MPICXX)
endif()

if(DTENSOR_CUDA_LIBRARIES)
  add_dtensor_transport(DTensorNccl
    CUDA/CudaDevice.cpp CUDA/NcclStream.cpp CUDA/NcclWorld.cpp
    INCLUDE ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR}
    LINK ${DTENSOR_CUDA_LIBRARIES})
endif()
