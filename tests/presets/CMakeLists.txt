fedbench_study_test(presets scale)
fedbench_study_test(presets cross_device)
fedbench_study_test(presets full_size full)
