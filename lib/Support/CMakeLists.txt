add_library(DTensorSupport STATIC Axis.cpp Debug.cpp Sharding.cpp Window.cpp)
target_link_libraries(DTensorSupport PUBLIC LLVM)
