add_dtensor_library(DTensorAnalysis
  FreeValues.cpp
  Frequency.cpp
  Lockstep.cpp
  MeshAssignment.cpp
  Ranks.cpp
  Report.cpp
  ReportFormats.cpp
  Uniformity.cpp
  LINK DTensorUtils)
