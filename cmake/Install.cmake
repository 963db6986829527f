# What goes with the program, in the build folder, in a prefix and in packages. The library finds the
# CUDA module and the report package by these paths from its own, so they are not options.
set(report_package ${PROJECT_SOURCE_DIR}/report/fedbench_report)
set(python_folder share/fedbench/python)

set(built_package ${PROJECT_BINARY_DIR}/${python_folder}/fedbench_report)
add_custom_target(fedbench_report_package
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${built_package}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${report_package} ${built_package}
  COMMENT "Copying the report package" VERBATIM)
add_dependencies(fedbench fedbench_report_package)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS fedbench DESTINATION bin)
install(TARGETS fedbench_shared EXPORT fedbench DESTINATION lib/fedbench)
install(EXPORT fedbench NAMESPACE fedbench:: FILE fedbench-targets.cmake DESTINATION lib/cmake/fedbench)
configure_file(cmake/fedbench-config.cmake.in fedbench-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fedbench-config.cmake DESTINATION lib/cmake/fedbench)
foreach(layer IN LISTS FEDBENCH_LAYERS)
  install(DIRECTORY ${layer} DESTINATION include/fedbench FILES_MATCHING PATTERN *.hpp
          PATTERN presets EXCLUDE)
endforeach()
install(DIRECTORY examples DESTINATION share/doc/fedbench)
install(DIRECTORY ${report_package} DESTINATION ${python_folder} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY slurm DESTINATION share/fedbench)
install(DIRECTORY docs DESTINATION share/doc/fedbench)
install(DIRECTORY results/reference DESTINATION share/doc/fedbench/results)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md CITATION.cff LICENSE DESTINATION share/doc/fedbench)
# The libraries of a site's modules are then found without those modules.
set_target_properties(fedbench fedbench_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(fedbench PROPERTIES INSTALL_RPATH $ORIGIN/../lib/fedbench)
foreach(module fedbench_cuda fedbench_nccl)
  if(TARGET ${module})
    install(TARGETS ${module} DESTINATION lib/fedbench COMPONENT cuda)
    set_target_properties(${module} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endforeach()
if(FEDBENCH_ENVIRONMENT)
  install(CODE "message([[The installed program loads its libraries from ${FEDBENCH_ENVIRONMENT}: keep that folder.]])")
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME fedbench-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The fedbench maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "HPC benchmark suite for federated learning in medicine")
set(CPACK_PACKAGE_DESCRIPTION "Research software, not a diagnostic device.")

if(EXISTS /etc/debian_version AND NOT FEDBENCH_ENVIRONMENT)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME fedbench)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_DEPENDS openmpi-bin)
file(STRINGS scripts/packages.txt report_libraries REGEX "^report ")
list(TRANSFORM report_libraries REPLACE "^report +([^ ]+).*" "\\1")
# libcurl needs the certificates for `data fetch`.
string(JOIN ", " CPACK_DEBIAN_PROGRAM_PACKAGE_RECOMMENDS ca-certificates ${report_libraries})
# The CUDA module is a package of its own, which names none of NVIDIA's: few sites have them from apt.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "fedbench (= ${PROJECT_VERSION})")
include(CPack)
