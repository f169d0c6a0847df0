add_dtensor_library(DTensorUtils
  Batches.cpp
  Buffers.cpp
  Codecs.cpp
  Files.cpp
  Indices.cpp
  Loops.cpp
  Reductions.cpp
  Source.cpp
  Structured.cpp
  Tensors.cpp
  LINK DTensorDialect)
