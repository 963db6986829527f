cmake_minimum_required(VERSION 3.25)
include(cmake/Environment.cmake)
# C is here because FindHDF5 needs it.
project(fedbench VERSION 0.2.0 LANGUAGES C CXX)

option(FEDBENCH_CUDA "Build the CUDA module where a toolkit and cuDNN are found" ON)
option(FEDBENCH_TESTS "Build the tests" ON)
option(FEDBENCH_UNITY "Compile sixteen files to a unit, which shortens a whole build" ON)
option(FEDBENCH_WERROR "Treat warnings as errors" OFF)

include(cmake/Compiler.cmake)
include(cmake/Targets.cmake)
include(cmake/Cuda.cmake)

# A layer may include only the layers before it.
set(FEDBENCH_LAYERS core kernels models datasets mpi record runtime federation suites cli)
foreach(layer IN LISTS FEDBENCH_LAYERS)
  add_subdirectory(${layer})
endforeach()
include(cmake/Library.cmake)
include(cmake/Install.cmake)
if(SKBUILD OR FEDBENCH_TESTS)
  add_subdirectory(python)
endif()

if(FEDBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
