gradfuse_unit_test(support SOURCES TextTest.cpp ZstdTest.cpp USES Support)
