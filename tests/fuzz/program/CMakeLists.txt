# The fuzzer: a project of its own, since libFuzzer needs Clang.
cmake_minimum_required(VERSION 3.25)
project(fedbench_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)

find_package(fmt CONFIG REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
include(${root}datasets/Libraries.cmake)
file(CONFIGURE OUTPUT build_python.inc CONTENT "\"python3\"\n")

file(GLOB_RECURSE shipped ${root}datasets/*.cpp)
list(FILTER shipped EXCLUDE REGEX "/(libraries|bmp_pnm|dicom|download/.*)\\.cpp$")
list(APPEND shipped ${root}kernels/random.cpp ${root}core/sha256.cpp ${root}core/text.cpp)
set(alone ${root}models/safetensors.cpp ${root}datasets/images/formats/bmp_pnm.cpp ${root}datasets/images/formats/dicom.cpp)
file(GLOB models ${root}models/compile/*.cpp ${root}models/graph*.cpp ${root}models/model_file.cpp)
set(targets ../entry.cpp ../mutator.cpp ../file_targets.cpp ../text_targets.cpp)
add_executable(fuzzer ${shipped} ${models} ${alone} ${targets})
set_source_files_properties(${shipped} PROPERTIES UNITY_GROUP shipped)
set_source_files_properties(${models} PROPERTIES UNITY_GROUP models)
set_source_files_properties(${targets} PROPERTIES UNITY_GROUP targets)
set_target_properties(fuzzer PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

set(sanitisers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE -O1 -gline-tables-only ${sanitisers}
                       -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/unguided.txt)
target_link_options(fuzzer PRIVATE ${sanitisers})
# ASan misses an index past the end of a view or a vector that stays inside the allocation.
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS)
target_include_directories(fuzzer PRIVATE ${root} ${PROJECT_BINARY_DIR})
target_link_libraries(fuzzer PRIVATE fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Iconv::Iconv fedbench_formats)
