fedbench_library(ensemble PUBLIC fedbench_imaging fedbench_federation)
# On its own, so that a test program can link another study in its place.
set_source_files_properties(study.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
