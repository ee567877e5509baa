cmake_minimum_required(VERSION 3.21)
project(program LANGUAGES C)
include("${GRADFUSE_SOURCE}/cmake/AddModel.cmake")

gradfuse_add_model(line MODEL line.ir
                   FLAGS --data-parallel --loss=output --optimizer=sgd --lr=1 --accumulate=2)
add_executable(pairs pairs.c)
target_link_libraries(pairs PRIVATE line)
