gradfuse_unit_test(ir SOURCES BuilderTest.cpp DTypeTest.cpp RefusalTest.cpp SharingTest.cpp USES IR)
