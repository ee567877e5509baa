cmake_minimum_required(VERSION 3.21)
project(gradfuse VERSION 0.2.0 DESCRIPTION "Ahead-of-time graph compiler for training steps"
        LANGUAGES C CXX)

include(cmake/AddModel.cmake)
# A cross build runs the host's program, and has no LLVM to build another with unless it names one.
if(NOT PROJECT_IS_TOP_LEVEL AND CMAKE_CROSSCOMPILING AND (GRADFUSE_EXECUTABLE OR NOT GRADFUSE_LLVM_CONFIG))
  return()
endif()

option(GRADFUSE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GRADFUSE_WERROR "Treat compiler warnings as errors" OFF)
option(GRADFUSE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GRADFUSE_FUZZ "Build the libFuzzer programs; needs Clang" OFF)
set(GRADFUSE_AKG_CORPUS "" CACHE FILEPATH "Archive of AKG kernels; its test is skipped without it")
set(GRADFUSE_MINDIR_SAMPLES "" CACHE PATH "Folder of MindIR files; its test is skipped without it")

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
else()
  # Inside another project, only what that project uses is built, and in the quickest way.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  set(CMAKE_UNITY_BUILD ON)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each library may use only those before it.
foreach(library Support IR Tensor Eval Transforms Autodiff Training Interchange Target Plan Fusion
                Program Loops Backends Driver Run Inspect Api)
  add_subdirectory(lib/${library})
endforeach()
add_subdirectory(tools/gradfuse)
# The tests spend their time in these. Optimizing the rest under sanitizers costs more than it saves.
if(GRADFUSE_SANITIZE)
  foreach(library IR Tensor Eval)
    target_compile_options(gradfuse${library} PRIVATE -O1)
  endforeach()
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()
if(GRADFUSE_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
