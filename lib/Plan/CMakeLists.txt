gradfuse_library(Plan
  SOURCES Arena.cpp Bundle.cpp InPlace.cpp KernelGraphReader.cpp KernelGraphWriter.cpp Placement.cpp
          Schedule.cpp Storage.cpp
  USES IR Tensor Akg Fusion)
