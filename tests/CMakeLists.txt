find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
include(support/Tests.cmake)
add_compile_definitions(FEDBENCH_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

foreach(folder support unit integration recovery peers fuzz)
  add_subdirectory(${folder})
endforeach()
