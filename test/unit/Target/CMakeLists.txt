gradfuse_unit_test(target SOURCES MinCutTest.cpp RandomGraphsTest.cpp Select.cpp TileMoveTest.cpp
                   USES Backends)
target_include_directories(unit-target PRIVATE "${PROJECT_SOURCE_DIR}/lib/Target")
