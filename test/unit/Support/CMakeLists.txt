gradfuse_unit_test(support SOURCES FileTest.cpp JsonWriterTest.cpp TextTest.cpp ZstdTest.cpp USES Support)
