fedbench_test(datasets LINK fedbench_datasets)

add_executable(dump_dataset dump_dataset.cpp)
target_compile_options(dump_dataset PRIVATE -O0)
target_link_libraries(dump_dataset PRIVATE fedbench_datasets)
add_test(NAME datasets_readers
         COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(datasets_readers PROPERTIES LABELS datasets
                     ENVIRONMENT DUMP_DATASET=$<TARGET_FILE:dump_dataset>)
