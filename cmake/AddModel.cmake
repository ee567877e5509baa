# gradfuse_add_model(NAME MODEL file [FLAGS flag...])
#
# Compiles the model at build time, for cpu unless FLAGS name another target, and makes NAME a
# library to link. For cpu it holds the generated C, with NAME as the prefix; for other targets it
# only brings the output folder up to date. NAME_DIR and the target's property GRADFUSE_DIR are
# that folder. GRADFUSE_EXECUTABLE names the program to use, which a cross build must.

cmake_policy(VERSION 3.21...3.25)
include("${CMAKE_CURRENT_LIST_DIR}/GeneratedLibrary.cmake")

function(gradfuse_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL" "FLAGS")
  if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: gradfuse_add_model(NAME MODEL file [FLAGS flag...])")
  endif()
  if(GRADFUSE_EXECUTABLE)
    find_program(program "${GRADFUSE_EXECUTABLE}" NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
    if(NOT program)
      message(FATAL_ERROR "GRADFUSE_EXECUTABLE is '${GRADFUSE_EXECUTABLE}', which is no program")
    endif()
  elseif(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(FATAL_ERROR "In a cross build, set GRADFUSE_EXECUTABLE to a gradfuse for this machine")
  else()
    set(program gradfuse::tool)
  endif()

  cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.gradfuse")
  set(stamp "${folder}/kernel_graph.json")
  if("--compress" IN_LIST arg_FLAGS)
    string(APPEND stamp .zst)
  endif()
  set(generated)
  if(NOT ";${arg_FLAGS};" MATCHES ";--?target[=;](ascend|gpu);")
    list(APPEND arg_FLAGS --target=cpu --name=${name})
    _gradfuse_generated_files(generated ${name} "${folder}")
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    if(NOT "C" IN_LIST languages)
      message(FATAL_ERROR "gradfuse_add_model compiles C: add C to the LANGUAGES of project()")
    endif()
  endif()

  # The C files are by-products: one that does not change keeps its time, and is not compiled again.
  add_custom_command(
    OUTPUT "${stamp}"
    BYPRODUCTS ${generated}
    COMMAND ${program} compile "${arg_MODEL}" -o "${folder}" --quiet --depfile "${folder}.d" ${arg_FLAGS}
    DEPENDS "${arg_MODEL}" ${program}
    DEPFILE "${folder}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  add_custom_target(${name}_compile ALL DEPENDS "${stamp}")

  if(generated)
    string(REGEX MATCH ";--?cpu[=;]([a-z0-9]+);" cpu_flag ";${arg_FLAGS};")
    _gradfuse_add_c_library(${name} "${folder}" "${CMAKE_MATCH_1}")
  else()
    add_library(${name} INTERFACE)
  endif()
  add_dependencies(${name} ${name}_compile)
  set_target_properties(${name} PROPERTIES GRADFUSE_DIR "${folder}")
  set(${name}_DIR "${folder}" PARENT_SCOPE)
endfunction()
