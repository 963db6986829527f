if(NOT FEDBENCH_HAVE_CUDA)
  return()
endif()

# Loaded at run time from beside the program, so that the program starts without NVIDIA's libraries.
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu variants/*.cu)
add_library(fedbench_cuda MODULE ${sources})
set_target_properties(fedbench_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(fedbench_cuda PRIVATE fedbench_kernels CUDA::cudart CUDA::cublas CUDA::nvtx3
                      nvidia::cudnn)
target_link_options(fedbench_cuda PRIVATE LINKER:--no-undefined)

# ptxas prints each kernel's registers, and warns if one spills.
set(nvcc_options --expt-relaxed-constexpr -lineinfo -Xptxas=-v,--warn-on-spills)
if(FEDBENCH_WERROR)
  list(APPEND nvcc_options --Werror=all-warnings -Xptxas=--warning-as-error)
endif()
target_compile_options(fedbench_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
