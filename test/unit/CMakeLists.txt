find_package(Catch2 REQUIRED)

add_library(gradfuseTestMain STATIC Main.cpp)
gradfuse_configure_target(gradfuseTestMain)
target_link_libraries(gradfuseTestMain PUBLIC Catch2::Catch2)
target_include_directories(gradfuseTestMain PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(gradfuseTestMain PUBLIC
                           GRADFUSE_TESTDATA="${PROJECT_SOURCE_DIR}/testdata")
# Tests spend their time in the libraries, so optimizing them only slows the build.
target_compile_options(gradfuseTestMain PRIVATE -O0)

# gradfuse_unit_test(NAME SOURCES file... USES library...) builds and registers unit-NAME.
function(gradfuse_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(unit-${name} ${arg_SOURCES})
  gradfuse_configure_target(unit-${name})
  target_compile_options(unit-${name} PRIVATE -O0)
  list(TRANSFORM arg_USES PREPEND gradfuse)
  target_link_libraries(unit-${name} PRIVATE gradfuseTestMain ${arg_USES})
  add_test(NAME unit-${name} COMMAND unit-${name})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS "*/CMakeLists.txt")
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
