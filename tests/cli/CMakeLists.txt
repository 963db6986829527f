add_executable(fedbench_scripted ${PROJECT_SOURCE_DIR}/cli/main.cpp scripted_study.cpp)
target_link_libraries(fedbench_scripted PRIVATE fedbench::fedbench)

add_library(old_driver SHARED old_driver.cpp)
set_target_properties(old_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/old_driver)

fedbench_mpirun_test(NAME cli
  COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(cli PROPERTIES LABELS cli ENVIRONMENT
  "FEDBENCH=$<TARGET_FILE:fedbench>;FEDBENCH_SCRIPTED=$<TARGET_FILE:fedbench_scripted>")
set_property(TEST cli APPEND PROPERTY ENVIRONMENT OLD_DRIVER_FOLDER=$<TARGET_FILE_DIR:old_driver>)
