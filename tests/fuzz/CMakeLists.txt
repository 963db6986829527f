# Never built: it shows the sources to the lint. fuzz.py builds program/ with Clang.
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL entry.cpp mutator.cpp file_targets.cpp text_targets.cpp)
target_link_libraries(fuzz_sources PRIVATE fedbench::fedbench)
target_include_directories(fuzz_sources SYSTEM PRIVATE ${zip_INCLUDE_DIR})

foreach(target npz npy idx safetensors graph csv manifest folders image cohort symptoms vectors)
  add_test(NAME fuzz.${target} COMMAND ${FEDBENCH_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.py
                                       ${PROJECT_BINARY_DIR}/fuzz ${target})
  # They share a build folder. The fuzzer keeps its own time.
  set_tests_properties(fuzz.${target} PROPERTIES LABELS full RESOURCE_LOCK fuzz SKIP_RETURN_CODE 77
                                                 TIMEOUT 604800
                       ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support)
endforeach()
