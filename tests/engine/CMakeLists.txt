fedbench_test(engine LINK fedbench::fedbench)
