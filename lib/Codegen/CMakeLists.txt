add_dtensor_library(DTensorCodegen
  Bufferize.cpp
  ContractionsToBlas.cpp
  ExpandMath.cpp
  FinalizeLLVM.cpp
  ForwardCopies.cpp
  Fuse.cpp
  Gemm.cpp
  KernelBuilder.cpp
  LoopOrder.cpp
  LowerIndexing.cpp
  LowerToGenerics.cpp
  OutlineKernels.cpp
  PackContractions.cpp
  PlanArena.cpp
  RegionBuffers.cpp
  LINK DTensorPlanner DTensorUtils)
