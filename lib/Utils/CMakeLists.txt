add_dtensor_library(DTensorUtils
  Buffers.cpp
  Indices.cpp
  Normalize.cpp
  Reductions.cpp
  Tensors.cpp
  LINK DTensorDialect)
