gradfuse_library(Plan
  SOURCES Arena.cpp InPlace.cpp KernelGraph.cpp Program.cpp Schedule.cpp Storage.cpp
  USES IR Tensor Akg)
