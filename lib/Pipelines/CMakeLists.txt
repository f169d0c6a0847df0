add_dtensor_library(DTensorPipelines
  Dialects.cpp
  FitMemory.cpp
  Pipelines.cpp
  ProfileMemory.cpp
  ReportPass.cpp
  Source.cpp
  LINK DTensorCodegen DTensorConversion DTensorExpanders DTensorTransforms)
