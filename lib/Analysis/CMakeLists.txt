add_dtensor_library(DTensorAnalysis
  CostModel.cpp
  FreeValues.cpp
  Frequency.cpp
  Fusion.cpp
  Liveness.cpp
  Lockstep.cpp
  Machine.cpp
  MachinePresets.cpp
  Memory.cpp
  MeshAssignment.cpp
  PartialSums.cpp
  Ranks.cpp
  Report.cpp
  ReportFormats.cpp
  Time.cpp
  Uniformity.cpp
  LINK DTensorExpanders)
