gradfuse_unit_test(fusion
  SOURCES BlockedTest.cpp IndexMapTest.cpp SizeTest.cpp TrafficTest.cpp
  USES Backends Eval Fusion)
target_include_directories(unit-fusion PRIVATE "${PROJECT_SOURCE_DIR}/lib/Fusion")
