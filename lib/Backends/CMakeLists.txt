# Makes a back end's op table, NAME.txt, a string literal in NAME.inc.
function(gradfuse_embed_op_table backend file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} table)
  get_filename_component(name ${file} NAME_WE)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"table(@table@)table\"\n" @ONLY)
  target_include_directories(gradfuse${backend} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

# Embeds the files of Runtime/ as text. They compile as they are, for a model named MODEL.
function(gradfuse_embed_runtime backend)
  set(library_rules "${PROJECT_SOURCE_DIR}/cmake/GeneratedLibrary.cmake")
  file(GLOB files CONFIGURE_DEPENDS Runtime/MODEL* Runtime/*.in)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${library_rules}" ${files})
  file(READ "${library_rules}" generated_library)
  set(runtime_files "")
  foreach(file IN LISTS files)
    file(READ "${file}" content)
    string(REPLACE "@generated_library@" "${generated_library}" content "${content}")
    string(REGEX REPLACE "^.*/|\\.in$" "" name "${file}")
    string(APPEND runtime_files "{\"${name}\", R\"file(${content})file\"},\n")
  endforeach()
  configure_file(../Source/RuntimeFiles.cpp.in RuntimeFiles.cpp @ONLY)
  target_sources(gradfuse${backend} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/RuntimeFiles.cpp")
  # So that a change to the runtime compiles nothing else again.
  set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/RuntimeFiles.cpp" PROPERTIES
                              SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# What the back ends share under --codegen=akg, and what their writers of source code share.
add_subdirectory(MindSpore)
add_subdirectory(Source)

set(backends Ascend Cpu Gpu)
foreach(backend ${backends})
  add_subdirectory(${backend})
endforeach()

gradfuse_library(Backends
  SOURCES Backends.cpp
  USES ${backends})
