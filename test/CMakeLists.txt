file(GLOB suites CONFIGURE_DEPENDS "*/CMakeLists.txt")
# The others use the helpers that unit/ defines.
add_subdirectory(unit)
list(FILTER suites EXCLUDE REGEX "/unit/CMakeLists.txt$")
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
