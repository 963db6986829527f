# One process, so that the libraries are imported and the studies are run once.
fedbench_mpirun_test(NAME report.pages
  COMMAND ${FEDBENCH_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR} --ignore-glob=*/test_browser.py)
set_tests_properties(report.pages PROPERTIES LABELS report TIMEOUT 2400
                     ENVIRONMENT FEDBENCH=$<TARGET_FILE:fedbench>)

fedbench_study_test(report browser full)
