# For find_package(fedbench), which gives the target fedbench::fedbench.
include(CMakeFindDependencyMacro)
find_dependency(cereal CONFIG)
find_dependency(fmt CONFIG)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/fedbench-targets.cmake)
