fedbench_test(suites LINK fedbench::fedbench)
fedbench_study_test(suites privacy)
fedbench_study_test(suites trust)
fedbench_study_test(suites every_method)
