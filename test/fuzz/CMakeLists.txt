# Every build compiles the fuzzers. The one with the address sanitizer links
# them, and instruments the parsers to guide them.
add_custom_target(fuzzers)

function(add_fuzzer name library)
  add_library(${name}FuzzerObjects OBJECT ${name}Fuzzer.cpp)
  target_link_libraries(${name}FuzzerObjects PUBLIC ${library})
  if(NOT library STREQUAL DTensorRunner)
    dtensor_use_mlir(${name}FuzzerObjects)
  endif()
  if(DTENSOR_SANITIZER STREQUAL address)
    add_executable(${name}Fuzzer)
    target_link_libraries(${name}Fuzzer PRIVATE ${name}FuzzerObjects)
    target_link_options(${name}Fuzzer PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name}Fuzzer)
  endif()
endfunction()

add_fuzzer(Arrays DTensorRunner)
add_fuzzer(Attribute DTensorDialect)
add_fuzzer(TensorFlow DTensorDialect)

if(DTENSOR_SANITIZER STREQUAL address)
  foreach(library DTensorDialect DTensorRunner DTensorRuntime DTensorSupport)
    target_compile_options(${library} PRIVATE
      -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endforeach()
endif()
