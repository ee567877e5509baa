gradfuse_library(Ascend
  SOURCES AkgRules.cpp Backend.cpp
          Rewrite/Biases.cpp Rewrite/CrossEntropy.cpp Rewrite/Depthwise.cpp
          Rewrite/LibraryKernels.cpp Rewrite/Normalizations.cpp
          Select/AiCpu.cpp Select/Padding.cpp Select/Precision.cpp Select/SplitTransData.cpp
          Table/OpInfoFile.cpp Table/Table.cpp
  USES MindSpore)
gradfuse_embed_op_table(Ascend Table/AscendOps.txt)
