# Finds the third-party libraries. scripts/packages.sh installs them on Debian and Ubuntu.

set(llvm_config_names llvm-config)
foreach(version RANGE 14 21)
  list(PREPEND llvm_config_names llvm-config-${version})
endforeach()

# llvm-config is also installed without the headers, so take the first whose headers are there.
foreach(name IN LISTS llvm_config_names)
  if(GRADFUSE_LLVM_CONFIG)
    break()
  endif()
  unset(candidate)
  find_program(candidate ${name} NO_CACHE)
  if(candidate)
    execute_process(COMMAND "${candidate}" --includedir OUTPUT_VARIABLE headers
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(EXISTS "${headers}/llvm/Support/CommandLine.h")
      set(GRADFUSE_LLVM_CONFIG "${candidate}" CACHE FILEPATH "llvm-config of the LLVM to use")
    endif()
  endif()
endforeach()
if(NOT GRADFUSE_LLVM_CONFIG)
  message(FATAL_ERROR "LLVM 14 or newer is needed: install llvm-dev, or set GRADFUSE_LLVM_CONFIG")
endif()

function(gradfuse_ask_llvm variable)
  execute_process(COMMAND "${GRADFUSE_LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()
gradfuse_ask_llvm(GRADFUSE_LLVM_PREFIX --prefix)
gradfuse_ask_llvm(llvm_headers --includedir)
gradfuse_ask_llvm(llvm_archives --link-static --libfiles support)
separate_arguments(llvm_archives UNIX_COMMAND "${llvm_archives}")

# Static, and without the system libraries of the parts that are never used (Z3, libxml2): the
# program starts in milliseconds.
find_package(Threads REQUIRED)
find_library(GRADFUSE_TINFO tinfo)
add_library(gradfuse_llvm INTERFACE IMPORTED GLOBAL)
target_include_directories(gradfuse_llvm INTERFACE "${llvm_headers}")
target_link_libraries(gradfuse_llvm INTERFACE ${llvm_archives} Threads::Threads ${CMAKE_DL_LIBS}
                      $<$<BOOL:${GRADFUSE_TINFO}>:${GRADFUSE_TINFO}>)

find_library(GRADFUSE_MINIZIP minizip REQUIRED)
find_library(GRADFUSE_ZSTD zstd REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_path(GRADFUSE_PROTOZERO_HEADERS protozero/pbf_reader.hpp REQUIRED)
