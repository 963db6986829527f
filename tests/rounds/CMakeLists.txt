fedbench_test(rounds LINK fedbench::fedbench)

# It lies beside the program, where the CUDA module is looked for.
add_executable(rounds_driver rounds_driver.cpp)
set_target_properties(rounds_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(rounds_driver PRIVATE -O0)
target_link_libraries(rounds_driver PRIVATE fedbench::fedbench)

fedbench_study_test(rounds ranks)
fedbench_study_test(rounds on_cuda cuda-host)
