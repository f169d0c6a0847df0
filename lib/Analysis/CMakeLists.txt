add_dtensor_library(DTensorAnalysis
  FreeValues.cpp
  Ranks.cpp
  Report.cpp
  Uniformity.cpp
  LINK DTensorUtils)
