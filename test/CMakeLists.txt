add_subdirectory(fuzz)
add_subdirectory(unit)

# This copy of the example is for the linters. A test builds it on its own.
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/extension extension)
dtensor_use_mlir(example-run)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
find_program(LLVM_EXTERNAL_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR})
if(LLVM_EXTERNAL_LIT)
  add_test(NAME lit COMMAND ${LLVM_EXTERNAL_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR})
else()
  message(STATUS "lit was not found, so ctest will not run the .mlir tests")
endif()
