fedbench_test(recovery LINK fedbench::fedbench)
target_compile_definitions(recovery_test PRIVATE RELEASED_RECORDS="${CMAKE_CURRENT_SOURCE_DIR}/released")
fedbench_mpirun_test(NAME recovery.three_ranks
  COMMAND ${MPIEXEC_EXECUTABLE} --oversubscribe --allow-run-as-root -n 3 $<TARGET_FILE:recovery_test>)
set_tests_properties(recovery.three_ranks PROPERTIES LABELS recovery TIMEOUT 600)

fedbench_study_test(recovery resume)
fedbench_study_test(recovery faults)
fedbench_study_test(recovery kills)
fedbench_study_test(recovery replacing)
fedbench_study_test(recovery released)
fedbench_study_test(recovery cuda_host cuda-host)
fedbench_study_test(recovery many_kills full)
