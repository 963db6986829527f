find_package(CLI11 CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.cpp$")
fedbench_library(cli SOURCES ${sources} PRIVATE
  fedbench_suites fedbench_micro fedbench_score fedbench_verify fedbench_devices CLI11::CLI11
  nlohmann_json::nlohmann_json)

# NAME.inc is the file's text as a string literal.
function(embed_text name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"text(@text@)text\"\n" @ONLY)
endfunction()
target_include_directories(fedbench_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# The scripts that `fedbench slurm` prints carry the same functions as those in slurm/.
embed_text(launcher_functions ${PROJECT_SOURCE_DIR}/slurm/launchers.sh)
embed_text(requeue_functions ${PROJECT_SOURCE_DIR}/slurm/requeue.sh)
embed_text(timm_models ${CMAKE_CURRENT_SOURCE_DIR}/export/timm_models.py)

# Optimising CLI11 takes longer than all the parsing that it will ever do.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
