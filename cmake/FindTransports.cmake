# Looks for what the optional transports need. Each of DTENSOR_MPI_LIBRARIES and
# DTENSOR_CUDA_LIBRARIES lists the libraries to link, or is empty.

option(DTENSOR_ENABLE_MPI "Build the mpi transport, if MPI is found" ON)
option(DTENSOR_ENABLE_CUDA "Build the nccl transport, if CUDA and NCCL are found" ON)

if(DTENSOR_ENABLE_MPI)
  find_package(MPI QUIET COMPONENTS C)
  if(MPI_C_FOUND)
    set(DTENSOR_MPI_LIBRARIES ${MPI_C_LIBRARIES})
  endif()
endif()

if(DTENSOR_ENABLE_CUDA)
  # A wrapper script on the path may hide where nvcc really is.
  if(NOT CUDAToolkit_ROOT AND DEFINED ENV{CUDA_HOME})
    set(CUDAToolkit_ROOT $ENV{CUDA_HOME})
  elseif(NOT CUDAToolkit_ROOT AND EXISTS /usr/local/cuda)
    set(CUDAToolkit_ROOT /usr/local/cuda)
  endif()
  find_package(CUDAToolkit 12.8 QUIET)
  if(CUDAToolkit_FOUND)
    find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
    find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
    get_filename_component(DTENSOR_CUDA_ROOT ${CUDAToolkit_BIN_DIR} DIRECTORY)
    if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY AND CUDA_cublas_LIBRARY)
      set(DTENSOR_CUDA_LIBRARIES
        ${NCCL_LIBRARY} ${CUDA_cublas_LIBRARY} ${CUDA_cudart_LIBRARY})
    endif()
  endif()
endif()

foreach(feature MPI CUDA)
  if(NOT DTENSOR_${feature}_LIBRARIES)
    message(STATUS "dtensor is built without ${feature}")
  endif()
endforeach()
