# Instruments all targets. Sets DTENSOR_SANITIZER_FLAGS to what a program needs
# to link with them.

set(DTENSOR_SANITIZER "" CACHE STRING
  "address (with undefined behaviour, and the fuzzers), thread, or nothing")

if(DTENSOR_SANITIZER STREQUAL address)
  # The runtime is shared, so that Python can load the module.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(
    COMMAND ${CMAKE_CXX_COMPILER}
      -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT IS_ABSOLUTE ${library})
    set(library ${runtime}/libclang_rt.asan.so)
  endif()
  file(WRITE ${PROJECT_BINARY_DIR}/sanitizer-runtime.txt ${library})
  get_filename_component(folder ${library} DIRECTORY)
  set(DTENSOR_SANITIZER_FLAGS
    -fsanitize=address,undefined -shared-libsan -Wl,-rpath,${folder})
  # The two checks left out need type information in all code, generated too.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=function,vptr
    -fno-sanitize-recover=all)
elseif(DTENSOR_SANITIZER STREQUAL thread)
  set(DTENSOR_SANITIZER_FLAGS -fsanitize=thread)
  add_compile_options(-fsanitize=thread)
elseif(DTENSOR_SANITIZER)
  message(FATAL_ERROR "there is no sanitizer '${DTENSOR_SANITIZER}'")
endif()

if(DTENSOR_SANITIZER)
  add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer)
  add_link_options(${DTENSOR_SANITIZER_FLAGS})
endif()
