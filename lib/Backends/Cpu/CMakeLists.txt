# The C runtime is embedded as text. Its files compile as they are, for a model named MODEL.
set(library_rules "${PROJECT_SOURCE_DIR}/cmake/GeneratedLibrary.cmake")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${library_rules}")
file(READ "${library_rules}" generated_library)
set(runtime_files "")
foreach(file CMakeLists.txt.in MODEL.h MODEL_attention.h MODEL_internal.h MODEL_multipliers.h
             MODEL_onednn.h MODEL_packing.h MODEL_scalars.h MODEL_vectors.h
             MODEL_library.c MODEL_products.c MODEL_runtime.c MODEL_weights.c MODEL_winograd.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Runtime/${file})
  file(READ Runtime/${file} content)
  string(REPLACE "@generated_library@" "${generated_library}" content "${content}")
  string(REGEX REPLACE "\\.in$" "" name ${file})
  string(APPEND runtime_files "{\"${name}\", R\"file(${content})file\"},\n")
endforeach()
configure_file(RuntimeFiles.cpp.in RuntimeFiles.cpp @ONLY)

gradfuse_library(Cpu
  SOURCES AkgRules.cpp Backend.cpp CodeGen.cpp Options.cpp
          Library/Library.cpp Library/Winograd.cpp
          Writer/Calls.cpp Writer/Formulas.cpp Writer/Functions.cpp Writer/KernelWriter.cpp
          Writer/NestWriter.cpp Writer/StoredForm.cpp Writer/Tables.cpp
          "${CMAKE_CURRENT_BINARY_DIR}/RuntimeFiles.cpp"
  USES Loops MindSpore Program Transforms)
# Library/ and the native engine include the runtime's headers.
target_include_directories(gradfuseCpu PRIVATE Runtime)
set(GRADFUSE_C_RUNTIME "${CMAKE_CURRENT_SOURCE_DIR}/Runtime" CACHE INTERNAL "")
gradfuse_embed_op_table(Cpu CpuOps.txt)
