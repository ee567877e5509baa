gradfuse_library(Transforms
  SOURCES Algebra.cpp Constants.cpp Peephole.cpp Recognize.cpp Redundancy.cpp SinkReshapes.cpp
  USES IR Eval)
