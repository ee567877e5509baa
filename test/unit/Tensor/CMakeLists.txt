gradfuse_unit_test(tensor SOURCES Formats.cpp Npy.cpp Safetensors.cpp USES Tensor)
