gradfuse_unit_test(property SOURCES PropertyTest.cpp RandomGraph.cpp Shrink.cpp Trial.cpp USES Run)
