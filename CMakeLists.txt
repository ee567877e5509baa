cmake_minimum_required(VERSION 3.21)
project(gradfuse VERSION 0.1.0 LANGUAGES C CXX)

option(GRADFUSE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GRADFUSE_WERROR "Treat compiler warnings as errors" OFF)
option(GRADFUSE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
set(GRADFUSE_AKG_CORPUS "" CACHE FILEPATH "Archive of AKG kernels; its test is skipped without it")
set(GRADFUSE_MINDIR_SAMPLES "" CACHE PATH "Folder of MindIR files; its test is skipped without it")
option(GRADFUSE_FUZZ "Build the libFuzzer programs; needs Clang" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Under CMAKE_UNITY_BUILD each library is one file, which more than halves a cold build.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each library may use only those before it.
foreach(library Support IR Tensor Eval Import Autodiff Transforms Akg Fusion Target Plan CodeGen Driver)
  if(EXISTS "${PROJECT_SOURCE_DIR}/lib/${library}/CMakeLists.txt")
    add_subdirectory(lib/${library})
  endif()
endforeach()
if(EXISTS "${PROJECT_SOURCE_DIR}/tools/gradfuse/CMakeLists.txt")
  add_subdirectory(tools/gradfuse)
endif()

if(GRADFUSE_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
