set(FEDBENCH_PYTEST ${FEDBENCH_PYTHON} -B -m pytest -q -rs -p no:cacheprovider)

# fedbench_library(NAME [SOURCES file...] [PUBLIC target...] [PRIVATE target...])
# The part fedbench_NAME of the library, by default from the .cpp files of the current folder. Under
# FEDBENCH_UNITY they compile sixteen at a time, since the standard library's headers are most of one
# file's build time. A name in an anonymous namespace is then seen by the later files of its unit.
function(fedbench_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(fedbench_${name} STATIC ${arg_SOURCES})
  set_target_properties(fedbench_${name} PROPERTIES UNITY_BUILD ${FEDBENCH_UNITY} UNITY_BUILD_BATCH_SIZE 16)
  set_property(GLOBAL APPEND PROPERTY FEDBENCH_PARTS fedbench_${name})
  target_include_directories(fedbench_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(fedbench_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# fedbench_test(NAME LINK target...)
# The GoogleTest program NAME_test, from the *_test.cpp files of the current folder. They compile as
# one unoptimised unit, since parsing GoogleTest is most of their build time.
function(fedbench_test name)
  cmake_parse_arguments(arg "" "" "LINK" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${sources})
  set_target_properties(${name}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${arg_LINK} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${name})
endfunction()

# fedbench_mpirun_test(NAME name COMMAND ...)
# add_test, for a test that may call mpirun. Open MPI 4's launchers share a folder, and one that ends
# removes it from under one that starts, so each test gets its own.
function(fedbench_mpirun_test keyword name)
  add_test(${ARGV})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION
                       OMPI_MCA_orte_tmpdir_base=set:${PROJECT_BINARY_DIR}/mpirun/${name})
endfunction()

# fedbench_study_test(SUITE NAME [label...])
# The test SUITE.NAME, from test_NAME.py in the current folder. Under the label cuda-host, its
# program is the one that loads the CUDA stand-in.
function(fedbench_study_test suite name)
  set(program $<TARGET_FILE:fedbench>)
  if(cuda-host IN_LIST ARGN)
    set(program ${PROJECT_BINARY_DIR}/tests/cuda_host/fedbench)
  endif()
  fedbench_mpirun_test(NAME ${suite}.${name}
    COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set(labels ${suite} ${ARGN})
  set_tests_properties(${suite}.${name} PROPERTIES LABELS "${labels}" TIMEOUT 2400
                       ENVIRONMENT FEDBENCH=${program})
endfunction()
