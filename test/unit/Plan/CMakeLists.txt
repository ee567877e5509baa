gradfuse_unit_test(plan SOURCES ArenaTest.cpp USES Plan)
