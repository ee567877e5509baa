gradfuse_unit_test(codegen SOURCES Engines.cpp Loops.cpp Primitives.cpp USES Run)
