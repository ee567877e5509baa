gradfuse_library(Program
  SOURCES Bundle.cpp KernelGraphReader.cpp KernelGraphWriter.cpp Placement.cpp
  USES Akg Fusion Plan)
