find_package(hwy CONFIG REQUIRED GLOBAL)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(OpenSSL REQUIRED)
# oneDNN's own package file stops the configure where OpenCL's headers are missing.
find_path(DNNL_INCLUDE_DIR dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp convolution/*.cpp)
fedbench_library(cpu SOURCES ${sources} PUBLIC fedbench_kernels
                 PRIVATE hwy::hwy OpenMP::OpenMP_CXX OpenSSL::Crypto ${DNNL_LIBRARY})
# Highway has each file include itself once for every instruction set.
set_target_properties(fedbench_cpu PROPERTIES UNITY_BUILD OFF)
target_include_directories(fedbench_cpu SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})

# Nothing calls a variant by name, so a linker would leave it in an archive: its object is linked.
file(GLOB variants CONFIGURE_DEPENDS variants/*.cpp)
add_library(fedbench_cpu_variants OBJECT ${variants})
target_link_libraries(fedbench_cpu_variants PRIVATE fedbench_kernels hwy::hwy)
target_include_directories(fedbench_cpu_variants SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(fedbench_cpu INTERFACE fedbench_cpu_variants $<TARGET_OBJECTS:fedbench_cpu_variants>)
