find_package(benchmark CONFIG REQUIRED)

fedbench_library(micro PRIVATE fedbench_models fedbench_devices fedbench_verify fedbench_cpu
                 fedbench_reference fedbench_mpi fedbench_suites benchmark::benchmark)
# These only list, check and report: what is timed is compiled elsewhere.
set_source_files_properties(against.cpp catalogue.cpp ceilings.cpp micro.cpp selection.cpp
                            timed_run.cpp PROPERTIES COMPILE_OPTIONS -O0)
