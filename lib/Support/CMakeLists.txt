add_library(DTensorSupport STATIC Axis.cpp Sharding.cpp)
target_link_libraries(DTensorSupport PUBLIC LLVM)
