fedbench_test(ensemble LINK fedbench::fedbench)
fedbench_study_test(ensemble digest)
fedbench_study_test(ensemble study)
fedbench_study_test(ensemble full_size full)
