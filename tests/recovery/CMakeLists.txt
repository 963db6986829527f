set(here ${CMAKE_CURRENT_SOURCE_DIR})
fedbench_unit_tests(${here})
fedbench_test(recovery.three_ranks COMMAND ${FEDBENCH_MPIRUN} -n 3 $<TARGET_FILE:recovery_test>)

foreach(name resume faults kills replacing released)
  fedbench_test(recovery.${name} COMMAND ${FEDBENCH_PYTEST} ${here}/test_${name}.py)
endforeach()
fedbench_test(recovery.cuda_host LABELS cuda-host COMMAND ${FEDBENCH_PYTEST} ${here}/test_cuda_host.py)
fedbench_test(recovery.many_kills LABELS full COMMAND ${FEDBENCH_PYTEST} ${here}/test_many_kills.py)
