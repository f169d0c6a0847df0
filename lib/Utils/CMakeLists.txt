add_dtensor_library(DTensorUtils
  Buffers.cpp
  Codecs.cpp
  Files.cpp
  Indices.cpp
  Loops.cpp
  Normalize.cpp
  Reductions.cpp
  Scales.cpp
  Tensors.cpp
  LINK DTensorDialect)
