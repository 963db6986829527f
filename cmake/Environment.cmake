# Takes libraries and Python from the conda environment FEDBENCH_ENVIRONMENT, and the compiler and
# MPI too if it has them. It is read before project(), which chooses the compiler.
set(FEDBENCH_ENVIRONMENT "" CACHE PATH "A conda environment made from environment.yml")
if(NOT FEDBENCH_ENVIRONMENT)
  set(FEDBENCH_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python for tests and reports")
  return()
endif()

set(FEDBENCH_PYTHON ${FEDBENCH_ENVIRONMENT}/bin/python3 CACHE FILEPATH "The Python for tests and reports")
list(PREPEND CMAKE_PREFIX_PATH ${FEDBENCH_ENVIRONMENT})
# A site's HDF5 module sets the environment variable of this name, which comes before the prefixes.
set(HDF5_ROOT ${FEDBENCH_ENVIRONMENT})

# Its libiconv's header hides the C library's, and names other functions.
if(EXISTS ${FEDBENCH_ENVIRONMENT}/include/iconv.h)
  set(Iconv_IS_BUILT_IN FALSE CACHE BOOL "Whether iconv is the C library's")
endif()

if(EXISTS ${FEDBENCH_ENVIRONMENT}/bin/g++)
  set(CMAKE_C_COMPILER ${FEDBENCH_ENVIRONMENT}/bin/gcc CACHE FILEPATH "C compiler")
  set(CMAKE_CXX_COMPILER ${FEDBENCH_ENVIRONMENT}/bin/g++ CACHE FILEPATH "C++ compiler")
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "nvcc's C++ compiler")
endif()

# The libraries need the environment's libstdc++. An RPATH, unlike a RUNPATH, finds it before that
# of a compiler module on LD_LIBRARY_PATH. And conda's linker, which keeps to its own system root,
# does not see what the site's MPI and CUDA need in turn.
set(environment_link_options -L${FEDBENCH_ENVIRONMENT}/lib -Wl,-rpath,${FEDBENCH_ENVIRONMENT}/lib
    -Wl,--disable-new-dtags,--allow-shlib-undefined)
list(JOIN environment_link_options "\" \"" quoted)
foreach(kind EXE MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "\"${quoted}\"")
endforeach()
