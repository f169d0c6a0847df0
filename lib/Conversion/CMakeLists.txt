add_dtensor_library(DTensorConversion
  DTensorToLMHLO/DTensorToLMHLO.cpp
  DTensorToLMHLO/FlattenCollectives.cpp
  LMHLOToNCCL/LMHLOToNCCL.cpp
  LMHLOToNCCL/Reducers.cpp
  LMHLOToNCCL/ScalarizeReducers.cpp
  LMHLOToNCCL/Staging.cpp
  LMHLOToNCCL/Transfers.cpp
  NCCLToRuntime/NCCLToRuntime.cpp
  LINK DTensorAnalysis DTensorLMHLODialect DTensorNCCLDialect DTensorUtils)
