fedbench_study_test(install prefix)
fedbench_study_test(install deb full)
fedbench_study_test(install modules full)
fedbench_study_test(install clone full)
set_property(TEST install.clone PROPERTY TIMEOUT 3600)
fedbench_study_test(install examples)

# Never built: it gives clang-tidy the examples' flags.
file(GLOB examples ${PROJECT_SOURCE_DIR}/examples/*.cpp)
add_library(examples_for_lint OBJECT EXCLUDE_FROM_ALL ${examples})
target_link_libraries(examples_for_lint PRIVATE fedbench::fedbench)
