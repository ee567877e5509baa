gradfuse_library(Cpu
  SOURCES AkgRules.cpp Backend.cpp CodeGen.cpp
          Library/Attention.cpp Library/Library.cpp Library/Winograd.cpp
          Writer/Calls.cpp Writer/KernelWriter.cpp Writer/NestWriter.cpp Writer/Packing.cpp
          Writer/Vectors.cpp
  USES MindSpore Source)
gradfuse_embed_runtime(Cpu)
# Library/ and Writer/ include the runtime's headers.
target_include_directories(gradfuseCpu PRIVATE Runtime)
gradfuse_embed_op_table(Cpu CpuOps.txt)
