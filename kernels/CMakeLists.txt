fedbench_library(kernels PUBLIC fedbench_core)

add_subdirectory(reference)
add_subdirectory(cpu)
add_subdirectory(cuda)
add_subdirectory(devices)
add_subdirectory(verify)
