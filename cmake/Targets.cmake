# How gradfuse's own libraries and programs are compiled.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Under CMAKE_UNITY_BUILD each library is one file, so that its headers are read once.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_program(GRADFUSE_CCACHE ccache)
if(GRADFUSE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${GRADFUSE_CCACHE}")
endif()

function(gradfuse_configure_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Without contraction, folded constants have the same bits on CPUs with and without FMA.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -ffp-contract=off
                         $<$<BOOL:${GRADFUSE_WERROR}>:-Werror>)
  # GCC's optimizer takes a SmallVector's spare room for uninitialized elements, and GCC 12 sees an
  # overlap in "text" + std::string (its bug 105651). Clang's build checks the same code.
  target_compile_options(${target} PRIVATE
                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict>")
  if(GRADFUSE_FUZZ)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
  if(GRADFUSE_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(${target} PRIVATE ${sanitizers} -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC ${sanitizers})
  endif()
endfunction()

# gradfuse_library(NAME SOURCES file... [USES library...] [PRIVATE third-party...])
function(gradfuse_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  add_library(gradfuse${name} STATIC ${arg_SOURCES})
  gradfuse_configure_target(gradfuse${name})
  target_include_directories(gradfuse${name} PUBLIC "${PROJECT_SOURCE_DIR}/include"
                             PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  list(TRANSFORM arg_USES PREPEND gradfuse)
  target_link_libraries(gradfuse${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()
