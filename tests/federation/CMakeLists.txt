fedbench_test(federation LINK fedbench::fedbench)
