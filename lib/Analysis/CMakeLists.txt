add_dtensor_library(DTensorAnalysis
  FreeValues.cpp
  Lockstep.cpp
  MeshAssignment.cpp
  Ranks.cpp
  Report.cpp
  Uniformity.cpp
  LINK DTensorUtils)
