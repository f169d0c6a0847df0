add_dtensor_library(DTensorDriver
  Jit.cpp
  Program.cpp
  Signature.cpp
  LINK DTensorPipelines DTensorRuntime)
