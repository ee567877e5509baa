# The C runtime is embedded as text. Its files compile as they are, for a model named MODEL.
set(library_rules "${PROJECT_SOURCE_DIR}/cmake/GeneratedLibrary.cmake")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${library_rules}")
file(READ "${library_rules}" generated_library)
set(runtime_files "")
foreach(file CMakeLists.txt.in MODEL.h MODEL_internal.h MODEL_scalars.h MODEL_vectors.h
             MODEL_library.c MODEL_products.c MODEL_runtime.c MODEL_weights.c MODEL_winograd.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Runtime/${file})
  file(READ Runtime/${file} content)
  string(REPLACE "@generated_library@" "${generated_library}" content "${content}")
  string(REGEX REPLACE "\\.in$" "" name ${file})
  string(APPEND runtime_files "{\"${name}\", R\"file(${content})file\"},\n")
endforeach()
configure_file(RuntimeFiles.cpp.in RuntimeFiles.cpp @ONLY)

gradfuse_library(Cpu
  SOURCES Access.cpp CodeGen.cpp Functions.cpp Kernel.cpp Options.cpp Tables.cpp
          Loops/Arrange.cpp Loops/Formulas.cpp Loops/KernelWriter.cpp Loops/Nest.cpp
          Loops/NestWriter.cpp Loops/Schedule.cpp
          Lower/Arrays.cpp Lower/Convolutions.cpp Lower/Indexing.cpp Lower/Lower.cpp
          Lower/Movement.cpp Lower/Pools.cpp Lower/Products.cpp Lower/Reductions.cpp
          Lower/Windows.cpp
          "${CMAKE_CURRENT_BINARY_DIR}/RuntimeFiles.cpp"
  USES Eval Program)
# Lowering and the native engine are written against its headers.
target_include_directories(gradfuseCpu PRIVATE Runtime)
set(GRADFUSE_C_RUNTIME "${CMAKE_CURRENT_SOURCE_DIR}/Runtime" CACHE INTERNAL "")
