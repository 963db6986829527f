add_test(NAME scripts
         COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(scripts PROPERTIES LABELS scripts)
