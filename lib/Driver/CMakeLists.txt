add_dtensor_library(DTensorDriver
  CodeOptions.cpp
  GpuKernels.cpp
  Jit.cpp
  LibDevice.cpp
  Link.cpp
  NativeCode.cpp
  Prefixes.cpp
  Program.cpp
  Reference.cpp
  Signature.cpp
  LINK DTensorPipelines DTensorRunner)

configure_file(Config.h.in Config.h @ONLY)
target_include_directories(DTensorDriver PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
