gradfuse_unit_test(cpu SOURCES Engines.cpp LargeShapes.cpp Primitives.cpp USES Run)
