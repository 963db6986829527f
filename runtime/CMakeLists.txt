fedbench_library(runtime PUBLIC fedbench_models fedbench_datasets fedbench_mpi fedbench_record
                 PRIVATE fedbench_devices fedbench_verify nlohmann_json::nlohmann_json)
