# How the C or CUDA that `gradfuse compile` writes becomes a library. Each output folder's
# CMakeLists.txt holds a copy of this text.

# Sets `variable` to the paths of the sources and headers. `language` is C or CUDA.
function(_gradfuse_generated_files variable name folder language)
  set(files .h _arithmetic.h _exchange.h _internal.h _launcher.h _plan.h _ports.h _ranks.h
      .c _runtime.c _weights.c)
  if(language STREQUAL "C")
    list(APPEND files _attention.h _multipliers.h _onednn.h _packing.h _scalars.h _vectors.h
         _library.c _products.c _winograd.c _kernels0.c _kernels1.c _kernels2.c _kernels3.c)
  else()
    list(APPEND files _cuda.h _cudnn.h _attention.cuh _device.cuh _ptx.cuh _tiles.cuh
         _convolutions.c _cublas.c _cudnn.c _cudnn_attention.c _step.c _library.cu)
    foreach(number RANGE 7)
      list(APPEND files _kernels${number}.cu)
    endforeach()
  endif()
  list(TRANSFORM files PREPEND "${folder}/${name}")
  set(${variable} "${files}" PARENT_SCOPE)
endfunction()

# Sets GRADFUSE_<key>_INCLUDE_DIR and GRADFUSE_<key>_LIBRARY, or stops with the advice.
function(_gradfuse_require_library key library advice)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "INCLUDE_HINTS;LIBRARY_HINTS")
  find_path(GRADFUSE_${key}_INCLUDE_DIR ${library}.h HINTS ${arg_INCLUDE_HINTS})
  find_library(GRADFUSE_${key}_LIBRARY ${library} HINTS ${arg_LIBRARY_HINTS})
  if(NOT GRADFUSE_${key}_INCLUDE_DIR OR NOT GRADFUSE_${key}_LIBRARY)
    message(FATAL_ERROR "${advice}")
  endif()
endfunction()

# `cpu` is the value of --cpu. Without one the library is for this machine, unless the build is a
# cross build or its flags name a CPU. `library` is the value of --library, and `has_ranks`
# says whether there was --data-parallel.
function(_gradfuse_add_c_library name folder cpu library has_ranks)
  _gradfuse_generated_files(files ${name} "${folder}" C)
  add_library(${name} STATIC ${files})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
  target_compile_features(${name} PRIVATE c_std_11)
  target_include_directories(${name} INTERFACE "${folder}")
  target_link_libraries(${name} PRIVATE -lm)

  # In a debug build too, where the kernels would be many times slower.
  target_compile_options(${name} PRIVATE -O2 -ffp-contract=off -fno-math-errno)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  get_target_property(options ${name} COMPILE_OPTIONS)
  set(flags "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${type}} ${options}")
  if(cpu STREQUAL "avx2")
    target_compile_options(${name} PRIVATE -mavx2 -mfma)
  elseif(cpu STREQUAL "avx512")
    target_compile_options(${name} PRIVATE -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
  elseif(cpu STREQUAL "" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64"
         AND NOT CMAKE_CROSSCOMPILING AND NOT flags MATCHES "-march=")
    # Of two such flags the last counts, so this one yields to any that the project adds later.
    target_compile_options(${name} BEFORE PRIVATE -march=native)
  endif()

  if(library STREQUAL "onednn")
    _gradfuse_require_library(ONEDNN dnnl
      "--library=onednn needs oneDNN: install libdnnl-dev, or set CMAKE_PREFIX_PATH")
    target_include_directories(${name} SYSTEM PRIVATE "${GRADFUSE_ONEDNN_INCLUDE_DIR}")
    target_link_libraries(${name} PRIVATE "${GRADFUSE_ONEDNN_LIBRARY}")
  endif()

  if(has_ranks)
    find_package(MPI COMPONENTS C)
    if(NOT MPI_C_FOUND)
      message(FATAL_ERROR "--data-parallel needs MPI: install libopenmpi-dev, or set MPI_HOME")
    endif()
    target_link_libraries(${name} PUBLIC MPI::MPI_C)
    # Without these, mpi.h makes a C++ program need MPI's library for C++.
    target_compile_definitions(${name} INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  endif()

  # Without OpenMP a step runs on one thread.
  find_package(OpenMP COMPONENTS C)
  if(OpenMP_C_FOUND)
    target_link_libraries(${name} PRIVATE OpenMP::OpenMP_C)
  endif()
endfunction()

function(_gradfuse_add_cuda_library name folder has_ranks)
  _gradfuse_generated_files(files ${name} "${folder}" CUDA)
  add_library(${name} STATIC ${files})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF
                                           CUDA_STANDARD 17 C_STANDARD 11)
  # The kernels need compute capability 8.0, and nvcc's default is lower.
  get_target_property(architectures ${name} CUDA_ARCHITECTURES)
  list(FILTER architectures EXCLUDE REGEX "^[1-7][0-9](-|$)")
  if(NOT architectures)
    set(architectures 80-real 90)
  endif()
  set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES "${architectures}")

  find_package(CUDAToolkit 12 REQUIRED)
  _gradfuse_require_library(CUDNN cudnn
    "The generated CUDA needs cuDNN 9: install it, or set CMAKE_PREFIX_PATH"
    INCLUDE_HINTS ${CUDAToolkit_INCLUDE_DIRS} LIBRARY_HINTS "${CUDAToolkit_LIBRARY_DIR}")
  target_include_directories(${name} INTERFACE "${folder}")
  target_include_directories(${name} SYSTEM PRIVATE "${GRADFUSE_CUDNN_INCLUDE_DIR}")
  # Named here, so that a program without CUDA of its own links too.
  target_link_libraries(${name} PUBLIC CUDA::cudart_static
                        PRIVATE CUDA::cublasLt "${GRADFUSE_CUDNN_LIBRARY}" -lstdc++)

  if(has_ranks)
    _gradfuse_require_library(NCCL nccl
      "--data-parallel needs NCCL: install libnccl-dev, or set CMAKE_PREFIX_PATH"
      INCLUDE_HINTS ${CUDAToolkit_INCLUDE_DIRS} LIBRARY_HINTS "${CUDAToolkit_LIBRARY_DIR}")
    target_include_directories(${name} SYSTEM PUBLIC "${GRADFUSE_NCCL_INCLUDE_DIR}")
    target_link_libraries(${name} PUBLIC "${GRADFUSE_NCCL_LIBRARY}")
  endif()
endfunction()
