# Tests of the whole program, as its users start it.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(main ${PROJECT_SOURCE_DIR}/cli/main.cpp)

foreach(test bench.selection bench.reports bench.variants ensemble.digest ensemble.study
             experiment.choosing experiment.data experiment.outputs experiment.tutorial install.prefix
             install.examples models.commands models.model_files suites.deployment planning.dry_run planning.against_runs presets.scale
             presets.cross_device rounds.ranks strategies.study strategies.data strategies.tables
             suites.privacy suites.trust suites.every_method surveillance.study surveillance.input
             symptoms.study symptoms.input)
  fedbench_test(${test})
endforeach()
foreach(test bench.stand_in suites.deployment_on_cuda cuda.program experiment.cuda_host
             rounds.on_cuda strategies.cohorts strategies.cuda_host surveillance.cuda_host
             symptoms.cuda_host)
  fedbench_test(${test} LABELS cuda-host)
endforeach()
foreach(test bench.every_layer ensemble.full_size experiment.published
             install.deb install.modules install.clone install.wheel
             presets.full_size report.browser score.full_size strategies.full_size
             surveillance.full_size symptoms.full_size)
  fedbench_test(${test} LABELS full)
endforeach()

foreach(suite surveillance symptoms)
  set(counts ${FEDBENCH_PYTEST} ${here}/${suite}/test_counts.py)
  fedbench_test(${suite}.counts LABELS cuda-host COMMAND ${counts} -k "not full_size")
  fedbench_test(${suite}.full_counts LABELS cuda-host full COMMAND ${counts} -k full_size)
endforeach()
fedbench_test(scaling COMMAND ${FEDBENCH_PYTEST} ${here}/scaling -k "not full")
fedbench_test(scaling.many_ranks LABELS full COMMAND ${FEDBENCH_PYTEST} ${here}/scaling -k full)
set(on_hosts ${here}/hosts/in-namespaces ${FEDBENCH_PYTEST})
fedbench_test(hosts.faults COMMAND ${on_hosts} ${here}/hosts/test_faults.py)
fedbench_test(python COMMAND ${FEDBENCH_PYTEST} ${here}/python
              ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/${python_folder})
fedbench_test(scripts COMMAND ${FEDBENCH_PYTEST} ${here}/scripts)
fedbench_test(bundle LABELS full COMMAND ${here}/bundle/in_chroot ${PROJECT_BINARY_DIR})
# One process, so that the libraries are imported and the studies are run once.
fedbench_test(report.pages COMMAND ${FEDBENCH_PYTEST} ${here}/report --ignore-glob=*/test_browser.py)

set(gpu_check ${FEDBENCH_PYTEST} ${here}/cuda/test_gpu_check.py)
fedbench_test(cuda.gpu_check_deadline LABELS cuda-host full COMMAND ${gpu_check} -k deadline)
fedbench_test(cuda.gpu_check_every_step LABELS cuda-host full COMMAND ${gpu_check} -k every_step)

fedbench_driver(fedbench_broken ${main})
target_link_libraries(fedbench_broken PRIVATE broken_variant)

fedbench_driver(fedbench_scripted ${main} cli/scripted_study.cpp)
add_library(old_driver SHARED cli/old_driver.cpp)
set_target_properties(old_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/old_driver)
fedbench_test(cli COMMAND ${FEDBENCH_PYTEST} ${here}/cli
              ENVIRONMENT OLD_DRIVER_FOLDER=$<TARGET_FILE_DIR:old_driver>)

# Its frozen_workload is found before the library's.
fedbench_driver(fedbench_small_score ${main} score/small_workload.cpp score/variants.cpp
                score/slow_link.cpp)
target_link_libraries(fedbench_small_score PRIVATE broken_variant MPI::MPI_CXX)
set_target_properties(fedbench_small_score PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FEDBENCH_STAND_IN})
set(small FEDBENCH=$<TARGET_FILE:fedbench_small_score>)
fedbench_test(score.command ENVIRONMENT ${small})
fedbench_test(hosts.score LABELS full COMMAND ${on_hosts} ${here}/hosts/test_score.py ENVIRONMENT ${small})
fedbench_test(score.cuda_host LABELS cuda-host ENVIRONMENT ${small})
fedbench_test(bench.baseline)
fedbench_test(bench.verify_on_ranks)
fedbench_test(bench.gpu_readings LABELS cuda-host)

function(slurm_test name)
  fedbench_test(slurm.${name} LABELS ${ARGN}
    COMMAND ${here}/slurm/in-namespaces ${CMAKE_CURRENT_BINARY_DIR}/slurm-packages
            ${FEDBENCH_PYTEST} ${here}/slurm/test_${name}.py)
  set_tests_properties(slurm.${name} PROPERTIES RESOURCE_LOCK slurm TIMEOUT 900)
endfunction()
slurm_test(requeue)
slurm_test(scripts)
slurm_test(time_limit full)
slurm_test(other_mpis full)

# The program again, with MPICH: mpich/build compiles mpi/ and links it with all the other objects.
get_property(parts GLOBAL PROPERTY FEDBENCH_PARTS)
list(REMOVE_ITEM parts fedbench_mpi)
list(APPEND parts fedbench_cpu_variants)
list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>")
set(mpich ${CMAKE_CURRENT_BINARY_DIR}/mpich)
file(GENERATE OUTPUT ${mpich}/parts.txt CONTENT "\"$<JOIN:${parts},\"\n\">\"\n")
list(TRANSFORM FEDBENCH_ENVIRONMENT REPLACE "(.+)" "-isystem\\1/include" OUTPUT_VARIABLE includes)
fedbench_test(mpich.build COMMAND ${here}/mpich/build ${mpich} ${mpich}/parts.txt ${CMAKE_CXX_COMPILER}
              -I${PROJECT_SOURCE_DIR} ${includes})
fedbench_test(mpich.runs)
set_tests_properties(mpich.build PROPERTIES FIXTURES_SETUP mpich)
set_tests_properties(mpich.runs PROPERTIES FIXTURES_REQUIRED mpich)
# Slurm's tests have no network, so Intel MPI is installed before them.
fedbench_test(slurm.install_intel_mpi LABELS full
              COMMAND ${PROJECT_SOURCE_DIR}/scripts/make-venv ${mpich}/intel ${here}/slurm/intel-mpi.txt)
set_tests_properties(slurm.install_intel_mpi PROPERTIES FIXTURES_SETUP intel_mpi)
set_tests_properties(slurm.other_mpis PROPERTIES FIXTURES_REQUIRED "mpich;intel_mpi")
set_property(TEST mpich.runs slurm.other_mpis APPEND PROPERTY ENVIRONMENT MPICH_BUILD=${mpich})

fedbench_test(packaging.spack)
fedbench_test(packaging.apptainer LABELS full)
fedbench_test(cuda.binding LABELS cuda-host)

# Never built: it gives clang-tidy the examples' flags.
file(GLOB examples ${PROJECT_SOURCE_DIR}/examples/*.cpp)
add_library(examples_for_lint OBJECT EXCLUDE_FROM_ALL ${examples})
target_link_libraries(examples_for_lint PRIVATE fedbench::fedbench)
