gradfuse_library(Tensor
  SOURCES Convert.cpp Elements.cpp Npy.cpp Placement.cpp Safetensors.cpp Strided.cpp Tensor.cpp
  USES IR
  PRIVATE nlohmann_json::nlohmann_json)
