find_package(CLI11 CONFIG REQUIRED)

# Objects, so that a test program can link the same commands to other back ends and suites.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fedbench_cli OBJECT ${sources})
target_link_libraries(fedbench_cli PRIVATE
  fedbench_suites fedbench_micro fedbench_record fedbench_mpi fedbench_datasets fedbench_models
  fedbench_verify fedbench_devices CLI11::CLI11 nlohmann_json::nlohmann_json MPI::MPI_CXX
  fedbench_score)
# The scripts that `fedbench slurm` prints carry the same functions as those in slurm/.
set(functions_file ${PROJECT_SOURCE_DIR}/slurm/requeue.sh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${functions_file})
file(READ ${functions_file} functions)
file(CONFIGURE OUTPUT requeue_functions.inc CONTENT "R\"bash(@functions@)bash\"\n" @ONLY)
set_source_files_properties(job_script.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
# Optimising CLI11 takes longer than all the parsing that it will ever do.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(fedbench)
target_link_libraries(fedbench PRIVATE fedbench_cli fedbench_suite_table)
set_target_properties(fedbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
