gradfuse_unit_test(tensor SOURCES Formats.cpp Safetensors.cpp USES Tensor)
