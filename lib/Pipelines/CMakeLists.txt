add_dtensor_library(DTensorPipelines
  Dialects.cpp
  Pipelines.cpp
  LINK DTensorCodegen DTensorConversion DTensorTransforms)
