cmake_minimum_required(VERSION 3.21)
project(train_digits LANGUAGES C)

set(DIGITS_DIR "" CACHE PATH "The folder that gradfuse compiled digits.ir to")
add_subdirectory("${DIGITS_DIR}" digits)

add_executable(train train.c)
target_link_libraries(train PRIVATE digits)
