gradfuse_library(Eval
  SOURCES
    Eval.cpp Fold.cpp FoldBudget.cpp Geometry.cpp Padded.cpp PaddedContractions.cpp
    Kernels/Convolution.cpp Kernels/Dispatch.cpp Kernels/Elementwise.cpp Kernels/Indexing.cpp
    Kernels/MatMul.cpp Kernels/Movement.cpp Kernels/Pooling.cpp Kernels/Random.cpp
    Kernels/Reduction.cpp Kernels/Taps.cpp
  USES Tensor)
