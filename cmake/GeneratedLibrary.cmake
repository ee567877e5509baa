# How the C that `gradfuse compile --target=cpu` writes becomes a library. Each output folder's
# CMakeLists.txt holds a copy of this text.

# Sets `variable` to the paths of the sources and headers.
function(_gradfuse_generated_files variable name folder)
  set(files .h _attention.h _internal.h _multipliers.h _onednn.h _packing.h _scalars.h _vectors.h
            .c _runtime.c _weights.c _library.c _products.c _winograd.c
            _kernels0.c _kernels1.c _kernels2.c _kernels3.c)
  list(TRANSFORM files PREPEND "${folder}/${name}")
  set(${variable} "${files}" PARENT_SCOPE)
endfunction()

# `cpu` is the value of --cpu. Without one the library is for this machine, unless the build is a
# cross build or its flags name a CPU. `library` is the value of --library.
function(_gradfuse_add_c_library name folder cpu library)
  _gradfuse_generated_files(files ${name} "${folder}")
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
    find_path(GRADFUSE_ONEDNN_INCLUDE_DIR dnnl.h)
    find_library(GRADFUSE_ONEDNN_LIBRARY dnnl)
    if(NOT GRADFUSE_ONEDNN_INCLUDE_DIR OR NOT GRADFUSE_ONEDNN_LIBRARY)
      message(FATAL_ERROR "--library=onednn needs oneDNN: install libdnnl-dev, or set CMAKE_PREFIX_PATH")
    endif()
    target_include_directories(${name} SYSTEM PRIVATE "${GRADFUSE_ONEDNN_INCLUDE_DIR}")
    target_link_libraries(${name} PRIVATE "${GRADFUSE_ONEDNN_LIBRARY}")
  endif()

  # Without OpenMP a step runs on one thread.
  find_package(OpenMP COMPONENTS C)
  if(OpenMP_C_FOUND)
    target_link_libraries(${name} PRIVATE OpenMP::OpenMP_C)
  endif()
endfunction()
