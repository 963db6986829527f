# The C interface alone: the C++ bindings are gone from the standard.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX GLOBAL)

fedbench_library(mpi PUBLIC fedbench_kernels PRIVATE fedbench_devices MPI::MPI_CXX)

# NCCL has its own module, so that the CUDA module still loads on a node without NCCL.
if(FEDBENCH_HAVE_NCCL)
  add_library(fedbench_nccl MODULE nccl/nccl_collectives.cpp
              ${PROJECT_SOURCE_DIR}/kernels/cuda/check.cpp)
  set_target_properties(fedbench_nccl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(fedbench_nccl PRIVATE fedbench_kernels CUDA::cudart nvidia::nccl)
  target_link_options(fedbench_nccl PRIVATE LINKER:--no-undefined)
endif()
