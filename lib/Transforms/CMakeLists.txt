gradfuse_library(Transforms
  SOURCES Algebra.cpp Constants.cpp Exponentials.cpp JoinWrites.cpp Peephole.cpp Recognize.cpp
          Redundancy.cpp SinkReshapes.cpp SliceAccess.cpp
  USES IR Eval)
