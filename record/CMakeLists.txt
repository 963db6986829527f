find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)

set(build_info ${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp)
add_custom_target(fedbench_build_info
  COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Doutput=${build_info}
          -Dversion=${PROJECT_VERSION} -Dtype=$<CONFIG>
          "-Dcompiler=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/BuildInfo.cmake
  BYPRODUCTS ${build_info} COMMENT "Reading the commit" VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# This file changes with every commit, so it is compiled on its own.
set_source_files_properties(${build_info} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
fedbench_library(record SOURCES ${sources} ${build_info} PUBLIC fedbench_kernels fedbench_mpi
                 PRIVATE fedbench_models HDF5::HDF5)
