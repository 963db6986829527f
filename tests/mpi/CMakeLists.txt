fedbench_test(mpi LINK fedbench::fedbench)
# Beside the CUDA module, so that it tests NCCL and pinned buffers where there is a GPU.
set_target_properties(mpi_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(mpirun ${MPIEXEC_EXECUTABLE} --oversubscribe --allow-run-as-root)
fedbench_mpirun_test(NAME mpi.three_ranks COMMAND ${mpirun} -n 3 $<TARGET_FILE:mpi_test>)
set_tests_properties(mpi.three_ranks PROPERTIES LABELS mpi TIMEOUT 120)

# It needs 9 GiB of memory.
fedbench_mpirun_test(NAME mpi.large_message COMMAND ${mpirun} -n 2 $<TARGET_FILE:mpi_test>
                     --gtest_also_run_disabled_tests --gtest_filter=*2GiB)
set_tests_properties(mpi.large_message PROPERTIES LABELS "mpi;full" TIMEOUT 600)
