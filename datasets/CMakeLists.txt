include(Libraries.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
fedbench_library(datasets SOURCES ${sources} PUBLIC fedbench_kernels
                 PRIVATE fedbench_models fedbench_formats)
# These libraries' headers define macros and types that clash with other code.
set_source_files_properties(images/formats/bmp_pnm.cpp images/formats/dicom.cpp libraries.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The Python of the environment that the program is built in, which may not be active later.
file(CONFIGURE OUTPUT build_python.inc CONTENT "R\"text(@FEDBENCH_PYTHON@)text\"\n" @ONLY)
target_include_directories(fedbench_datasets PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
