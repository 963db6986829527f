fedbench_test(score LINK fedbench::fedbench)

# Its frozen_workload is found before the library's. It lies beside the stand-in's CUDA module.
add_executable(fedbench_small_score ${PROJECT_SOURCE_DIR}/cli/main.cpp small_workload.cpp variants.cpp)
target_compile_options(fedbench_small_score PRIVATE -O0)
target_link_libraries(fedbench_small_score PRIVATE fedbench::fedbench broken_variant)
set_target_properties(fedbench_small_score PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda_host)

fedbench_study_test(score command)
fedbench_study_test(score cuda_host cuda-host)
fedbench_study_test(score full_size full)
set_tests_properties(score.command score.cuda_host PROPERTIES
                     ENVIRONMENT FEDBENCH=$<TARGET_FILE:fedbench_small_score>)
