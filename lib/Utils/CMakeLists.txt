add_dtensor_library(DTensorUtils
  Buffers.cpp
  Indices.cpp
  Loops.cpp
  Normalize.cpp
  Reductions.cpp
  Tensors.cpp
  LINK DTensorDialect)
