# One folder for each layer. support/cuda_host builds cuda/, against the stand-in.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
fedbench_unit_tests(kernels hwy::hwy)
foreach(layer core models datasets mpi record runtime federation suites)
  fedbench_unit_tests(${layer})
endforeach()
add_subdirectory(cudnn_plans)

fedbench_driver(dump_dataset datasets/dump_dataset.cpp)
fedbench_driver(fetch_one datasets/fetch_one.cpp)
fedbench_test(datasets.readers COMMAND ${FEDBENCH_PYTEST} ${here}/datasets)

fedbench_driver(write_metrics federation/write_metrics.cpp)
fedbench_test(federation.metrics)

# Beside the CUDA module, so that it tests NCCL and pinned buffers where there is a GPU.
set_target_properties(mpi_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
fedbench_test(mpi.three_ranks COMMAND ${FEDBENCH_MPIRUN} -n 3 $<TARGET_FILE:mpi_test>)
fedbench_test(mpi.five_ranks COMMAND ${FEDBENCH_MPIRUN} -n 5 $<TARGET_FILE:mpi_test>
              --gtest_filter=World.Sums*:World.Gathers*)
# It needs 9 GiB of memory.
fedbench_test(mpi.large_message LABELS full COMMAND ${FEDBENCH_MPIRUN} -n 2 $<TARGET_FILE:mpi_test>
              --gtest_also_run_disabled_tests --gtest_filter=*2GiB)
