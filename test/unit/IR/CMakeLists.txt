gradfuse_unit_test(ir SOURCES BuilderTest.cpp DTypeTest.cpp RefusalTest.cpp USES IR)
