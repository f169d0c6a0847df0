add_dtensor_library(DTensorTransforms
  Expansion/BlockExpander.cpp
  Expansion/RelayoutBuilder.cpp
  Expansion/SpmdExpansion.cpp
  Layouts/InlineCalls.cpp
  Layouts/LayoutPropagation.cpp
  Layouts/Propagator.cpp
  Layouts/Unpartition.cpp
  LINK DTensorAnalysis DTensorPlanner DTensorUtils)
