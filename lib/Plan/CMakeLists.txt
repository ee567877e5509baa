gradfuse_library(Plan
  SOURCES Arena.cpp Bundle.cpp InPlace.cpp KernelGraph.cpp Placement.cpp Schedule.cpp Storage.cpp
  USES IR Tensor Akg Fusion)
