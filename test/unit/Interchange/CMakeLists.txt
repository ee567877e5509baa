gradfuse_unit_test(interchange SOURCES Onnx.cpp USES Interchange)
