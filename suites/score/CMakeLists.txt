fedbench_library(score PUBLIC fedbench_mpi
                 PRIVATE fedbench_models fedbench_verify fedbench_reference)
# On its own, so that a test program can link a smaller workload in its place.
set_source_files_properties(workload.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
