# gradfuse_add_model(NAME MODEL file [FLAGS flag...])
#
# Compiles the model at build time, for cpu unless FLAGS name another target, and makes NAME a
# library to link. For cpu, and for gpu under --codegen=native, it holds the generated code, with
# NAME as the prefix (my_net for my-net). Otherwise it only brings the output folder up to date.
# NAME_DIR and the target's property
# GRADFUSE_DIR are that folder. GRADFUSE_EXECUTABLE names the program to use, which a cross build
# must.

cmake_policy(VERSION 3.21...3.25)
include("${CMAKE_CURRENT_LIST_DIR}/GeneratedLibrary.cmake")

function(_gradfuse_choose_program variable)
  if(GRADFUSE_EXECUTABLE)
    find_program(_gradfuse_program "${GRADFUSE_EXECUTABLE}" NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
    if(NOT _gradfuse_program)
      message(FATAL_ERROR "GRADFUSE_EXECUTABLE is '${GRADFUSE_EXECUTABLE}', which is no program")
    endif()
    set(${variable} "${_gradfuse_program}" PARENT_SCOPE)
  elseif(CMAKE_CROSSCOMPILING AND NOT (CMAKE_CROSSCOMPILING_EMULATOR AND TARGET gradfuse::tool))
    message(FATAL_ERROR "In a cross build, set GRADFUSE_EXECUTABLE to a gradfuse for this machine")
  else()
    set(${variable} gradfuse::tool PARENT_SCOPE)
  endif()
endfunction()

# Makes the op-info files in the list `variable` absolute: CMake would look for the relative paths
# of a depfile in the build tree.
function(_gradfuse_anchor_op_info variable)
  list(TRANSFORM ${variable} REPLACE "^--?op-info=" "--op-info;")
  set(anchored "")
  set(previous "")
  foreach(flag IN LISTS ${variable})
    if(previous MATCHES "^--?op-info$" AND NOT flag MATCHES "^\\$<")
      cmake_path(ABSOLUTE_PATH flag NORMALIZE)
    endif()
    list(APPEND anchored "${flag}")
    set(previous "${flag}")
  endforeach()
  set(${variable} "${anchored}" PARENT_SCOPE)
endfunction()

# A language can only be enabled for a whole directory. So where the project lacks one, the library
# gets a directory of its own.
function(_gradfuse_add_library prefix folder language cpu library has_ranks)
  if(language STREQUAL "C")
    set(call [[_gradfuse_add_c_library(${prefix} "${folder}" "${cpu}" "${library}" ${has_ranks})]])
  else()
    set(call [[_gradfuse_add_cuda_library(${prefix} "${folder}" ${has_ranks})]])
  endif()
  if(CMAKE_C_COMPILER_LOADED AND CMAKE_${language}_COMPILER_LOADED)
    cmake_language(EVAL CODE "${call}")
    return()
  endif()
  file(CONFIGURE OUTPUT "${folder}-c/CMakeLists.txt" @ONLY CONTENT [[
enable_language(C ${language})
_gradfuse_generated_files(files ${prefix} "${folder}" ${language})
set_source_files_properties(${files} PROPERTIES GENERATED ON)
@call@
]])
  add_subdirectory("${folder}-c" "${folder}-c/build")
endfunction()

function(gradfuse_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL" "FLAGS")
  if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: gradfuse_add_model(NAME MODEL file [FLAGS flag...])")
  endif()
  _gradfuse_choose_program(program)
  cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
  _gradfuse_anchor_op_info(arg_FLAGS)
  set(response_files "${arg_FLAGS}")
  list(FILTER response_files INCLUDE REGEX "^@[^0-9]")
  list(TRANSFORM response_files REPLACE "^@" "")

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.gradfuse")
  set(stamp "${folder}/kernel_graph.json")
  if("--compress" IN_LIST arg_FLAGS)
    string(APPEND stamp .zst)
  endif()
  set(library ${name})
  set(generated "")
  set(language "")
  if(NOT ";${arg_FLAGS};" MATCHES ";--?target[=;](ascend|gpu);")
    set(language C)
    list(APPEND arg_FLAGS --target=cpu)
  elseif(";${arg_FLAGS};" MATCHES ";--?codegen[=;]native;")
    set(language CUDA)
  endif()
  if(language)
    string(REGEX REPLACE "[^A-Za-z0-9]" _ library "${name}")
    list(APPEND arg_FLAGS --name=${library})
    _gradfuse_generated_files(generated ${library} "${folder}" ${language})
  endif()

  # The sources are by-products: one that does not change keeps its time, and is not compiled again.
  add_custom_command(
    OUTPUT "${stamp}"
    BYPRODUCTS ${generated}
    COMMAND ${program} compile "${arg_MODEL}" -o "${folder}" --quiet --depfile "${folder}.d" ${arg_FLAGS}
    DEPENDS "${arg_MODEL}" ${program} ${response_files}
    DEPFILE "${folder}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  add_custom_target(${name}_compile ALL DEPENDS "${stamp}")

  if(generated)
    string(REGEX MATCH ";--?library[=;]([a-z]+);" library_flag ";${arg_FLAGS};")
    set(math_library "${CMAKE_MATCH_1}")
    set(has_ranks OFF)
    if(";${arg_FLAGS};" MATCHES ";--?data-parallel(=true|=1)?;")
      set(has_ranks ON)
    endif()
    string(REGEX MATCH ";--?cpu[=;]([a-z0-9]+);" cpu_flag ";${arg_FLAGS};")
    _gradfuse_add_library(${library} "${folder}" ${language} "${CMAKE_MATCH_1}" "${math_library}" ${has_ranks})
  else()
    add_library(${library} INTERFACE)
  endif()
  add_dependencies(${library} ${name}_compile)
  set_target_properties(${library} PROPERTIES GRADFUSE_DIR "${folder}")
  if(NOT "${library}" STREQUAL "${name}")
    add_library(${name} ALIAS ${library})
  endif()
  set(${name}_DIR "${folder}" PARENT_SCOPE)
endfunction()
