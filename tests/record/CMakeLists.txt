fedbench_test(record LINK fedbench::fedbench)

add_executable(write_metrics write_metrics.cpp)
target_compile_options(write_metrics PRIVATE -O0)
target_link_libraries(write_metrics PRIVATE fedbench::fedbench)
add_test(NAME record_against_python
         COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(record_against_python PROPERTIES LABELS record
                     ENVIRONMENT WRITE_METRICS=$<TARGET_FILE:write_metrics>)
