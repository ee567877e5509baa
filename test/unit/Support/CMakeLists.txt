gradfuse_unit_test(support SOURCES FileTest.cpp TextTest.cpp ZstdTest.cpp USES Support)
