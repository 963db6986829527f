# What the suites that train CNNs on images share.
fedbench_library(imaging PUBLIC fedbench_suites fedbench_models fedbench_datasets fedbench_mpi)
