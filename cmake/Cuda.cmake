# Sets FEDBENCH_HAVE_CUDA where nvcc and cuDNN are found, and FEDBENCH_HAVE_NCCL where NCCL is too.
set(FEDBENCH_HAVE_CUDA OFF)
set(FEDBENCH_HAVE_NCCL OFF)
if(NOT FEDBENCH_CUDA)
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No CUDA toolkit of version 12 or later: building for the CPU only")
  return()
endif()

# CMake has no targets for cuDNN and NCCL. Their modules may set only the compiler's variables.
foreach(library cudnn nccl)
  find_path(${library}_INCLUDE_DIR ${library}.h HINTS ENV CPATH ${CUDAToolkit_INCLUDE_DIRS})
  find_library(${library}_LIBRARY ${library} HINTS ENV LIBRARY_PATH ${CUDAToolkit_LIBRARY_DIR})
  if(${library}_INCLUDE_DIR AND ${library}_LIBRARY)
    add_library(nvidia::${library} UNKNOWN IMPORTED)
    set_target_properties(nvidia::${library} PROPERTIES IMPORTED_LOCATION ${${library}_LIBRARY}
                          INTERFACE_INCLUDE_DIRECTORIES ${${library}_INCLUDE_DIR})
  endif()
endforeach()
if(NOT TARGET nvidia::cudnn)
  message(STATUS "A CUDA toolkit but no cuDNN: building for the CPU only")
  return()
endif()

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "CUDA compiler")
# Ampere and Ada, Hopper with PTX for later GPUs, and from CUDA 12.8 on both kinds of Blackwell.
set(architectures 80-real 90)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures 100-real 120-real)
endif()
set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "CUDA architectures")
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
# CMake 3.25.1 does not know nvcc's flag for C++20.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)

set(FEDBENCH_HAVE_CUDA ON)
if(TARGET nvidia::nccl)
  set(FEDBENCH_HAVE_NCCL ON)
endif()
