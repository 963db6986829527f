# libfedbench.so, the target fedbench::fedbench, and the program, which is only its `main`. The library
# takes every object of every part, since nothing refers by name to a file that registers itself.
get_property(parts GLOBAL PROPERTY FEDBENCH_PARTS)
list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
add_library(fedbench_shared SHARED ${objects})
add_library(fedbench::fedbench ALIAS fedbench_shared)
set_target_properties(fedbench_shared PROPERTIES OUTPUT_NAME fedbench EXPORT_NAME fedbench)
target_link_libraries(fedbench_shared PUBLIC fmt::fmt cereal::cereal Threads::Threads PRIVATE ${parts})
target_link_options(fedbench_shared PRIVATE LINKER:--no-undefined)
target_include_directories(fedbench_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                           $<INSTALL_INTERFACE:include/fedbench>)
target_compile_features(fedbench_shared INTERFACE cxx_std_20)
# Whether a*b+c is fused must be the source's choice in users' strategies too.
target_compile_options(fedbench_shared INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)

# The library needs the modules' flags for a conda environment, also in a build folder that is older.
string(APPEND CMAKE_SHARED_LINKER_FLAGS " ${CMAKE_MODULE_LINKER_FLAGS}")

add_executable(fedbench cli/main.cpp)
target_link_libraries(fedbench PRIVATE fedbench::fedbench)
