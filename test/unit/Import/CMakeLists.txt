gradfuse_unit_test(import SOURCES Onnx.cpp USES Import)
