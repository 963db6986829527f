# Its ensemble::run is found before the library's.
add_executable(fedbench_scripted scripted_study.cpp)
target_link_libraries(fedbench_scripted PRIVATE fedbench_cli fedbench_suite_table)

fedbench_mpirun_test(NAME cli
  COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(cli PROPERTIES LABELS cli ENVIRONMENT
  "FEDBENCH=$<TARGET_FILE:fedbench>;FEDBENCH_SCRIPTED=$<TARGET_FILE:fedbench_scripted>")
