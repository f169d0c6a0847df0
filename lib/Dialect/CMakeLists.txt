add_dtensor_library(DTensorDialect
  DTensor/AttrSyntax.cpp
  DTensor/Bytecode.cpp
  DTensor/Channels.cpp
  DTensor/CollectiveOps.cpp
  DTensor/DTensorAttrs.cpp
  DTensor/DTensorDialect.cpp
  DTensor/DTensorOps.cpp
  DTensor/DeviceGroups.cpp
  DTensor/Functions.cpp
  DTensor/IndexingOps.cpp
  DTensor/LayoutOps.cpp
  DTensor/ManualOps.cpp
  DTensor/OpaqueOps.cpp
  DTensor/OpRule.cpp
  DTensor/Pairs.cpp
  DTensor/Reasons.cpp
  DTensor/SpmdExpander.cpp
  DTensor/TensorFlowSpelling.cpp
  DTensor/TransferOps.cpp
  LINK DTensorSupport)

add_dtensor_library(DTensorLMHLODialect LMHLO/LMHLO.cpp LMHLO/MHLO.cpp)
add_dtensor_library(DTensorNCCLDialect NCCL/NCCL.cpp LINK DTensorDialect)
