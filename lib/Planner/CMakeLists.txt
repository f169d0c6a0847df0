add_library(DTensorPlanner STATIC
  ArenaPlanner.cpp
  CostNetwork.cpp
  Elimination.cpp
  MessagePassing.cpp
  MinCut.cpp
  NormalRelayout.cpp
  RelayoutCost.cpp
  RelayoutPlanner.cpp
  TransferPlanner.cpp
  WindowPlanner.cpp)
target_link_libraries(DTensorPlanner PUBLIC DTensorSupport)
