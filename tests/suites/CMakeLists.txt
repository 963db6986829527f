fedbench_test(suites LINK fedbench_suites)
fedbench_study_test(suites privacy)
fedbench_study_test(suites trust)
