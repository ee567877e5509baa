gradfuse_library(Transforms
  SOURCES Algebra.cpp AttentionMasks.cpp Collectives.cpp Constants.cpp Exponentials.cpp
          JoinWrites.cpp Peephole.cpp Recognize.cpp RecognizeAttention.cpp Redundancy.cpp
          SinkReshapes.cpp SliceAccess.cpp SparseRows.cpp SwapProducts.cpp
  USES IR Eval)
