add_dtensor_library(DTensorExpanders
  ControlFlow.cpp
  Elementwise.cpp
  Expanders.cpp
  Indexing.cpp
  Layout.cpp
  Linalg.cpp
  Reshape.cpp
  RuleExpander.cpp
  SharedSums.cpp
  Tensor.cpp
  Transfer.cpp
  LINK DTensorDialect DTensorPlanner DTensorUtils)
