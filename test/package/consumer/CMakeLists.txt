cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

if(GRADFUSE_URL)
  include(FetchContent)
  FetchContent_Declare(gradfuse GIT_REPOSITORY "${GRADFUSE_URL}" GIT_TAG "${GRADFUSE_COMMIT}")
  FetchContent_MakeAvailable(gradfuse)
  # This project has no C of its own.
  set_source_files_properties(step.c PROPERTIES LANGUAGE CXX)
else()
  enable_language(C)
  find_package(gradfuse 0.1 REQUIRED)
endif()

gradfuse_add_model(line-net MODEL "my models/line.onnx" FLAGS --grad=none)
gradfuse_add_model(device MODEL "my models/line.onnx" FLAGS --target=ascend --op-info=ops.json)
add_executable(step step.c)
target_link_libraries(step PRIVATE line-net device)
target_compile_definitions(step PRIVATE WEIGHTS="${line-net_DIR}/weights.safetensors")

find_package(Threads REQUIRED)
add_executable(threads EXCLUDE_FROM_ALL Threads.cpp)
target_link_libraries(threads PRIVATE gradfuse::gradfuse Threads::Threads)
