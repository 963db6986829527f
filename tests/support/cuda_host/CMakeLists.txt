# The shipped CUDA sources, built by the host compiler against a stand-in for NVIDIA's libraries.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

set(shipped ${PROJECT_SOURCE_DIR}/kernels/cuda)
file(GLOB kernels CONFIGURE_DEPENDS ${shipped}/*.cu ${shipped}/variants/*.cu)
file(GLOB host_code CONFIGURE_DEPENDS ${shipped}/*.cpp ${PROJECT_SOURCE_DIR}/mpi/nccl/*.cpp)
file(GLOB stand_in CONFIGURE_DEPENDS stand_in/*.cpp)
file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/cuda/*_test.cpp)
# Kernels read bfloat16 pairs as words, which nvcc allows.
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -fno-strict-aliasing
                            SKIP_UNITY_BUILD_INCLUSION ON)

function(objects_on_stand_in name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE include)
  target_link_libraries(${name} PUBLIC fedbench_kernels Boost::context MPI::MPI_CXX)
endfunction()

objects_on_stand_in(cuda_host_code ${host_code})
objects_on_stand_in(cuda_host_device ${kernels} ${stand_in})
objects_on_stand_in(cuda_host_device_sanitised ${kernels} ${stand_in})
objects_on_stand_in(cuda_host_tests ${tests})
set_target_properties(cuda_host_device cuda_host_device_sanitised cuda_host_tests
                      PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(cuda_host_device_sanitised PRIVATE -O1 -g1 ${sanitizers})
# At a fixed address: older sanitizers crash at random under a new kernel's address randomisation.
target_link_options(cuda_host_device_sanitised INTERFACE ${sanitizers} -no-pie)
target_compile_options(cuda_host_tests PRIVATE -O0)
target_link_libraries(cuda_host_tests PUBLIC fedbench::fedbench GTest::gmock GTest::gtest_main)

add_executable(cuda_host_test)
target_link_libraries(cuda_host_test PRIVATE cuda_host_tests cuda_host_code cuda_host_device)
gtest_discover_tests(cuda_host_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                     TEST_FILTER -*Sanitizers* PROPERTIES LABELS cuda-host)

add_executable(cuda_host_sanitised_test)
target_link_libraries(cuda_host_sanitised_test PRIVATE cuda_host_tests cuda_host_code
                      cuda_host_device_sanitised)
set_target_properties(cuda_host_device_sanitised cuda_host_sanitised_test PROPERTIES EXCLUDE_FROM_ALL ON)
# Alone, since after a new commit it also links again the library that other tests load.
fedbench_test(cuda-host.build_sanitised LABELS full
              COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target cuda_host_sanitised_test)
# tf32 runs the kernels of fp32. The leak check needs ptrace, which containers often deny.
# The check for use after return keeps locals with a host thread, which our fibers outlive.
fedbench_test(cuda-host.sanitised LABELS full
  COMMAND cuda_host_sanitised_test --gtest_also_run_disabled_tests
          --gtest_filter=*Sanitizers*:*/fp32_forward:*/bf16_backward:CudaRandomGraphs.*
  ENVIRONMENT ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0)
set_tests_properties(cuda-host.build_sanitised PROPERTIES FIXTURES_SETUP sanitised RUN_SERIAL ON)
set_tests_properties(cuda-host.sanitised PROPERTIES FIXTURES_REQUIRED sanitised)

# A program loads the module that lies beside it, so this folder gets copies of the programs.
add_library(cuda_host_module MODULE nccl_version.cpp)
set_target_properties(cuda_host_module PROPERTIES OUTPUT_NAME fedbench_cuda)
target_link_libraries(cuda_host_module PRIVATE cuda_host_code cuda_host_device)
target_link_options(cuda_host_module PRIVATE LINKER:--no-undefined)
add_custom_target(cuda_host_programs ALL
  COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:fedbench> $<TARGET_FILE:mpi_test>
          $<TARGET_FILE:rounds_driver> .
  # The stand-in's NCCL needs its streams and memory, so here the two modules are one file.
  COMMAND ${CMAKE_COMMAND} -E create_symlink libfedbench_cuda.so libfedbench_nccl.so)
add_dependencies(cuda_host_programs cuda_host_module)

# In a folder of its own, so that only a test which asks for it finds it.
add_library(mock_nvml SHARED mock_nvml.cpp)
set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${FEDBENCH_STAND_IN}/nvml)

foreach(gpus 1 3)
  fedbench_test(cuda-host.collectives_on_${gpus}_gpus
    COMMAND ${FEDBENCH_MPIRUN} -n 3 ./mpi_test --gtest_filter=-World.*
    ENVIRONMENT CUDA_HOST_GPUS=${gpus})
endforeach()
