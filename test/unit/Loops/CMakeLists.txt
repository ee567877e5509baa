gradfuse_unit_test(loops SOURCES Loops.cpp USES Loops)
