fedbench_study_test(install prefix)
fedbench_study_test(install deb full)
fedbench_study_test(install clone full)
set_property(TEST install.clone PROPERTY TIMEOUT 3600)
