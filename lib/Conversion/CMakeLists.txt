add_dtensor_library(DTensorConversion
  DTensorToLMHLO/DTensorToLMHLO.cpp
  DTensorToLMHLO/FlattenCollectives.cpp
  LMHLOToNCCL/LMHLOToNCCL.cpp
  LMHLOToNCCL/Reducers.cpp
  LMHLOToNCCL/Staging.cpp
  NCCLToRuntime/NCCLToRuntime.cpp
  LINK DTensorAnalysis DTensorLMHLODialect DTensorNCCLDialect DTensorUtils)
