gradfuse_library(Tensor
  SOURCES Convert.cpp ElementPlacement.cpp Elements.cpp Npy.cpp Safetensors.cpp
          Strided.cpp Tensor.cpp TensorFile.cpp
  USES IR
  PRIVATE nlohmann_json::nlohmann_json)
