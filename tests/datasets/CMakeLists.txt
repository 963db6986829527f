fedbench_test(datasets LINK fedbench::fedbench)

foreach(driver dump_dataset fetch_one)
  add_executable(${driver} ${driver}.cpp)
  target_compile_options(${driver} PRIVATE -O0)
  target_link_libraries(${driver} PRIVATE fedbench::fedbench)
endforeach()
add_test(NAME datasets_readers
         COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(datasets_readers PROPERTIES LABELS datasets ENVIRONMENT
  "DUMP_DATASET=$<TARGET_FILE:dump_dataset>;FETCH_ONE=$<TARGET_FILE:fetch_one>")
