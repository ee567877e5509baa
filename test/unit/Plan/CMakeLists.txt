gradfuse_unit_test(plan SOURCES ArenaTest.cpp LifetimesTest.cpp USES Plan Program)
