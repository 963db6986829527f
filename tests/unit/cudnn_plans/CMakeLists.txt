if(NOT FEDBENCH_HAVE_CUDA)
  return()
endif()

set(shipped convolution_call.cpp cudnn_descriptor.cpp cudnn_plan.cpp)
list(TRANSFORM shipped PREPEND ${PROJECT_SOURCE_DIR}/kernels/cuda/)
add_executable(cudnn_plans_test plans_test.cpp ${shipped})
set_target_properties(cudnn_plans_test PROPERTIES UNITY_BUILD ON)
target_compile_options(cudnn_plans_test PRIVATE -O0)
target_link_libraries(cudnn_plans_test PRIVATE fedbench::fedbench
                      CUDA::cudart nvidia::cudnn GTest::gtest_main)
# One process, since cuDNN takes seconds to load its engines.
add_test(NAME cudnn-plans COMMAND cudnn_plans_test)
set_tests_properties(cudnn-plans PROPERTIES LABELS cudnn-plans
                     SKIP_REGULAR_EXPRESSION "needs cuDNN 9.11")
