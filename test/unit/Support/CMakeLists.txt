gradfuse_unit_test(support SOURCES FileTest.cpp JsonWriterTest.cpp ParallelTest.cpp
                   TextTest.cpp ZstdTest.cpp USES Support)
