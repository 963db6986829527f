fedbench_test(planning LINK fedbench::fedbench)
fedbench_study_test(planning dry_run)
fedbench_study_test(planning against_runs)
