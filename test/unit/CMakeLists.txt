find_package(GTest)
if(NOT GTest_FOUND)
  message(STATUS "GoogleTest was not found, so the unit tests will not be built")
  return()
endif()

add_executable(dtensor-unittests
  ArenaPlannerTest.cpp
  AxisTest.cpp
  CostNetworkTest.cpp
  MinCutTest.cpp
  NpyTest.cpp
  RelayoutPlannerTest.cpp
  RuntimeTest.cpp
  WindowPlannerTest.cpp)
target_link_libraries(dtensor-unittests PRIVATE
  DTensorPlanner DTensorRuntime GTest::gtest_main)
add_test(NAME unit COMMAND dtensor-unittests)
