# A project with no CUDA of its own.
cmake_minimum_required(VERSION 3.21)
project(program LANGUAGES C)
include("${GRADFUSE_SOURCE}/cmake/AddModel.cmake")

set(flags --loss=softmax-ce --optimizer=adam --lr=0.01)
gradfuse_add_model(twin MODEL net.ir FLAGS ${flags})
gradfuse_add_model(net MODEL net.ir FLAGS ${flags} --target=gpu --codegen=native --precision=bf16
                   ${RANK_FLAGS})
add_executable(api api.c)
target_link_libraries(api PRIVATE net twin)
