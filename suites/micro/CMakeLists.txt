find_package(benchmark CONFIG REQUIRED)

fedbench_library(micro PRIVATE fedbench_models fedbench_devices fedbench_verify fedbench_cpu
                 fedbench_reference fedbench_mpi fedbench_suites fedbench_record benchmark::benchmark
                 nlohmann_json::nlohmann_json)

# Google Benchmark 1.7 refuses a unit after a time; later ones warn in the JSON if it is missing.
target_compile_definitions(
  fedbench_micro
  PRIVATE FEDBENCH_SECONDS_SUFFIX="$<$<VERSION_GREATER_EQUAL:${benchmark_VERSION},1.8>:s>")
