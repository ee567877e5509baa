gradfuse_library(Gpu
  SOURCES AkgRules.cpp Backend.cpp CodeGen.cpp Lanes.cpp
          Library/Attention.cpp Library/Convolutions.cpp Library/Products.cpp
          Rewrite/Biases.cpp Rewrite/PadClasses.cpp Rewrite/SinkCasts.cpp
          Rewrite/WrapAttention.cpp
          Writer/Calls.cpp Writer/GridWriter.cpp Writer/KernelWriter.cpp Writer/ValueWriter.cpp
  USES MindSpore Source Transforms)
gradfuse_embed_runtime(Gpu)
gradfuse_embed_op_table(Gpu GpuOps.txt)
