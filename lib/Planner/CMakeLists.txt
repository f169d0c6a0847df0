add_library(DTensorPlanner STATIC
  ArenaPlanner.cpp
  MinCut.cpp
  Reblock.cpp
  RelayoutCost.cpp
  RelayoutPlanner.cpp
  TransferPlanner.cpp)
target_link_libraries(DTensorPlanner PUBLIC DTensorSupport)
