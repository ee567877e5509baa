# Another project cannot link a library that was built with sanitizers.
if(GRADFUSE_SANITIZE OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

foreach(way installed fetched)
  add_test(NAME package-${way} COMMAND Python3::Interpreter -B
           "${CMAKE_CURRENT_SOURCE_DIR}/check_package.py" ${way} "${PROJECT_BINARY_DIR}")
  set_tests_properties(package-${way} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/test/python")
endforeach()

# So that the build's warnings and clang-tidy see them too.
add_library(package-consumer OBJECT consumer/Flags.cpp consumer/Threads.cpp)
set_target_properties(package-consumer PROPERTIES UNITY_BUILD OFF)
gradfuse_configure_target(package-consumer)
target_link_libraries(package-consumer PRIVATE gradfuse::gradfuse)
