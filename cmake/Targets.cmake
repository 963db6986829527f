# fedbench_library(NAME [SOURCES file...] [PUBLIC target...] [PRIVATE target...])
# The part fedbench_NAME of the library, by default from the .cpp files of the current folder. Under
# FEDBENCH_UNITY they compile sixteen at a time, since the standard library's headers are most of one
# file's build time. A name in an anonymous namespace is then seen by the later files of its unit.
function(fedbench_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(fedbench_${name} STATIC ${arg_SOURCES})
  set_target_properties(fedbench_${name} PROPERTIES UNITY_BUILD ${FEDBENCH_UNITY} UNITY_BUILD_BATCH_SIZE 16)
  set_property(GLOBAL APPEND PROPERTY FEDBENCH_PARTS fedbench_${name})
  target_include_directories(fedbench_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(fedbench_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()
