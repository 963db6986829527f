find_package(benchmark CONFIG REQUIRED)

fedbench_library(micro PRIVATE fedbench_models fedbench_devices fedbench_verify fedbench_cpu
                 fedbench_reference fedbench_mpi fedbench_suites benchmark::benchmark)
