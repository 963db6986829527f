fedbench_driver(rounds_driver rounds_driver.cpp)

add_library(broken_variant OBJECT broken_variant.cpp)
target_link_libraries(broken_variant PRIVATE fedbench::fedbench)
target_compile_options(broken_variant PRIVATE -O0)

add_subdirectory(cuda_host)
