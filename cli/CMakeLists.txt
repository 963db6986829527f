find_package(CLI11 CONFIG REQUIRED)

# Objects, so that a test program can link the same commands to other back ends and suites.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(fedbench_cli OBJECT ${sources})
target_link_libraries(fedbench_cli PRIVATE
  fedbench_suites fedbench_micro fedbench_record fedbench_mpi fedbench_datasets fedbench_models
  fedbench_verify fedbench_devices CLI11::CLI11 nlohmann_json::nlohmann_json MPI::MPI_CXX
  fedbench_score)
set_target_properties(fedbench_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)

# NAME.inc is the file's text as a string literal.
function(embed_text name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"text(@text@)text\"\n" @ONLY)
endfunction()
target_include_directories(fedbench_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# The scripts that `fedbench slurm` prints carry the same functions as those in slurm/.
embed_text(requeue_functions ${PROJECT_SOURCE_DIR}/slurm/requeue.sh)
embed_text(timm_models ${CMAKE_CURRENT_SOURCE_DIR}/export/timm_models.py)

# Optimising CLI11 takes longer than all the parsing that it will ever do.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(fedbench)
target_link_libraries(fedbench PRIVATE fedbench_cli fedbench_suite_table)
set_target_properties(fedbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
