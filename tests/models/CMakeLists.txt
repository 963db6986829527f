fedbench_test(models LINK fedbench::fedbench)

add_test(NAME models.commands COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py)
set_tests_properties(models.commands PROPERTIES LABELS models
                     ENVIRONMENT FEDBENCH=$<TARGET_FILE:fedbench>)
