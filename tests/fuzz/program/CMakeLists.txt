# The fuzzer: a project of its own, since libFuzzer needs Clang.
cmake_minimum_required(VERSION 3.25)
project(fedbench_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)

find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_path(zip_INCLUDE_DIR zip.h REQUIRED)
find_library(zip_LIBRARY zip REQUIRED)

set(shipped
    datasets/readers/csv.cpp datasets/readers/manifest.cpp datasets/readers/medmnist.cpp
    datasets/readers/names.cpp datasets/readers/npz.cpp datasets/readers/patient_sheet.cpp
    datasets/readers/text.cpp datasets/readers/vector_text.cpp datasets/cohort.cpp
    datasets/symptom_lists.cpp datasets/word_vectors.cpp datasets/image/raster.cpp
    datasets/image/jpeg.cpp datasets/image/png.cpp kernels/random.cpp kernels/sha256.cpp)
list(TRANSFORM shipped PREPEND ${root})
set(targets ../entry.cpp ../mutator.cpp ../file_targets.cpp ../text_targets.cpp)
add_executable(fuzzer ${shipped} ${root}models/safetensors.cpp ${targets})
set_source_files_properties(${shipped} PROPERTIES UNITY_GROUP shipped)
set_source_files_properties(${targets} PROPERTIES UNITY_GROUP targets)
set_target_properties(fuzzer PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

set(sanitisers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE -O1 -gline-tables-only ${sanitisers}
                       -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/unguided.txt)
target_link_options(fuzzer PRIVATE ${sanitisers})
# ASan misses an index past the end of a view or a vector that stays inside the allocation.
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS)
target_include_directories(fuzzer PRIVATE ${root})
target_include_directories(fuzzer SYSTEM PRIVATE ${zip_INCLUDE_DIR})
target_link_libraries(fuzzer PRIVATE fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto JPEG::JPEG
                                     PNG::PNG ${zip_LIBRARY})
