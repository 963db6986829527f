# The presets become string literals, so that the program needs no file beside it.
file(GLOB_RECURSE toml_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${toml_files})
set(embedded "")
foreach(file IN LISTS toml_files)
  file(READ ${file} text)
  string(APPEND embedded "{\"${file}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded_toml.inc CONTENT "@embedded@" @ONLY)

# What the suites share.
fedbench_library(suites PUBLIC fedbench_federation)
target_include_directories(fedbench_suites PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
