function(slurm_test name)
  add_test(NAME slurm.${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in-namespaces ${CMAKE_CURRENT_BINARY_DIR}/packages
            ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set(labels slurm ${ARGN})
  set_tests_properties(slurm.${name} PROPERTIES LABELS "${labels}" TIMEOUT 900 SKIP_RETURN_CODE 77
                       RESOURCE_LOCK slurm ENVIRONMENT FEDBENCH=$<TARGET_FILE:fedbench>)
endfunction()

slurm_test(requeue)
slurm_test(scripts)
slurm_test(time_limit full)
