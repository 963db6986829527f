add_library(broken_variant OBJECT broken_variant.cpp)
target_link_libraries(broken_variant PRIVATE fedbench::fedbench)
target_compile_options(broken_variant PRIVATE -O0)

add_executable(fedbench_broken ${PROJECT_SOURCE_DIR}/cli/main.cpp)
target_link_libraries(fedbench_broken PRIVATE fedbench::fedbench broken_variant)

set(programs FEDBENCH=$<TARGET_FILE:fedbench> FEDBENCH_BROKEN=$<TARGET_FILE:fedbench_broken>
             FEDBENCH_ON_STAND_IN=${PROJECT_BINARY_DIR}/tests/cuda_host/fedbench)
function(bench_test name)
  fedbench_mpirun_test(NAME bench.${name}
    COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set(labels bench ${ARGN})
  set_tests_properties(bench.${name} PROPERTIES LABELS "${labels}" TIMEOUT 2400
                       ENVIRONMENT "${programs}")
endfunction()

bench_test(selection)
bench_test(reports)
bench_test(variants)
bench_test(stand_in cuda-host)
bench_test(every_layer full)
