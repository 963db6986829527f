find_package(CURL REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
# Debian's CMake package for libzip demands libzip's command-line tools.
find_path(zip_INCLUDE_DIR zip.h REQUIRED)
find_library(zip_LIBRARY zip REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
fedbench_library(datasets SOURCES ${sources} PUBLIC fedbench_kernels
                 PRIVATE fedbench_models CURL::libcurl JPEG::JPEG PNG::PNG ${zip_LIBRARY})
target_include_directories(fedbench_datasets SYSTEM PRIVATE ${zip_INCLUDE_DIR})
