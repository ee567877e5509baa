# Makes a back end's op table, NAME.txt, a string literal in NAME.inc.
function(gradfuse_embed_op_table backend file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} table)
  get_filename_component(name ${file} NAME_WE)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"table(@table@)table\"\n" @ONLY)
  target_include_directories(gradfuse${backend} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

# What the back ends share under --codegen=akg.
add_subdirectory(MindSpore)

set(backends Ascend Cpu Gpu)
foreach(backend ${backends})
  add_subdirectory(${backend})
endforeach()

gradfuse_library(Backends
  SOURCES Backends.cpp
  USES ${backends})
