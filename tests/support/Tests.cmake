set(FEDBENCH_PYTEST ${FEDBENCH_PYTHON} -B -m pytest -q -rs -p no:cacheprovider)
set(FEDBENCH_MPIRUN ${MPIEXEC_EXECUTABLE} --oversubscribe --allow-run-as-root)
# A program loads the CUDA module that lies beside it, and the stand-in's lies here.
set(FEDBENCH_STAND_IN ${PROJECT_BINARY_DIR}/tests/support/cuda_host)

# fedbench_unit_tests(FOLDER [target...])
# The GoogleTest program NAME_test, from the *_test.cpp files of the folder NAME. They compile as one
# unoptimised unit, since parsing GoogleTest is most of their build time.
function(fedbench_unit_tests folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_executable(${name}_test ${sources})
  set_target_properties(${name}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE fedbench::fedbench ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${name})
endfunction()

# fedbench_driver(NAME source...)
# A program that tests start. It lies beside fedbench, and so beside the CUDA module.
function(fedbench_driver name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE fedbench::fedbench)
endfunction()

# fedbench_test(GROUP.NAME [COMMAND word...] [LABELS label...] [ENVIRONMENT NAME=VALUE...])
# By default it runs pytest on GROUP/test_NAME.py. GROUP is also a label. $FEDBENCH is the program:
# under the label cuda-host, the one that loads the CUDA stand-in.
function(fedbench_test test)
  cmake_parse_arguments(arg "" "" "COMMAND;LABELS;ENVIRONMENT" ${ARGN})
  string(REGEX MATCH "^([^.]+)[.]?(.*)" _ ${test})
  set(labels ${CMAKE_MATCH_1} ${arg_LABELS})
  if(NOT arg_COMMAND)
    set(arg_COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/${CMAKE_MATCH_1}/test_${CMAKE_MATCH_2}.py)
  endif()
  set(program $<TARGET_FILE:fedbench>)
  if(cuda-host IN_LIST labels)
    set(program ${FEDBENCH_STAND_IN}/fedbench)
  endif()
  # Open MPI 4's launchers share a folder, and one that ends removes it from under one that starts.
  set(variables FEDBENCH=${program} OMPI_MCA_orte_tmpdir_base=${PROJECT_BINARY_DIR}/mpirun/${test}
                ${arg_ENVIRONMENT})
  add_test(NAME ${test} COMMAND ${arg_COMMAND})
  set_tests_properties(${test} PROPERTIES LABELS "${labels}" ENVIRONMENT "${variables}" TIMEOUT 3600
                       SKIP_RETURN_CODE 77)
endfunction()
