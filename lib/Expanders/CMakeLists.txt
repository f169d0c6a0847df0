add_dtensor_library(DTensorExpanders
  ControlFlow.cpp
  Elementwise.cpp
  Expanders.cpp
  Indexing.cpp
  Layout.cpp
  Linalg.cpp
  LinalgCombiners.cpp
  LinalgWindows.cpp
  Ordering.cpp
  Reshape.cpp
  RuleExpander.cpp
  SharedSums.cpp
  Slicing.cpp
  Tensor.cpp
  Transfer.cpp
  Windows.cpp
  LINK DTensorDialect DTensorPlanner DTensorUtils)
