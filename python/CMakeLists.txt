# The module fedbench._core: for the wheel, or for the tests in the build folder's Python path.
if(NOT SKBUILD)
  set(Python_EXECUTABLE ${FEDBENCH_PYTHON})
endif()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# Its symbols keep the default visibility, so that it shares the library's registries.
Python_add_library(fedbench_python MODULE WITH_SOABI module.cpp strategy.cpp array.cpp)
target_link_libraries(fedbench_python PRIVATE fedbench::fedbench pybind11::headers)
target_compile_options(fedbench_python PRIVATE -Wno-attributes $<$<NOT:$<BOOL:${SKBUILD}>>:-O0>)
set(package ${PROJECT_BINARY_DIR}/${python_folder}/fedbench)
set_target_properties(fedbench_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                      UNITY_BUILD ON INSTALL_RPATH $ORIGIN/lib/fedbench INSTALL_RPATH_USE_LINK_PATH ON)
if(SKBUILD)
  install(TARGETS fedbench_python DESTINATION .)
else()
  add_custom_target(fedbench_python_package ALL VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/fedbench ${package})
endif()
