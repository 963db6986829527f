fedbench_test(kernels LINK fedbench::fedbench hwy::hwy)
