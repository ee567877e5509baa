gradfuse_library(Program
  SOURCES Aliases.cpp BufferMap.cpp Build.cpp Entries.cpp FolderReader.cpp FolderWriter.cpp
          KernelGraphReader.cpp KernelGraphWriter.cpp Lifetimes.cpp Profile.cpp Program.cpp
          Exchanges.cpp Memory.cpp Placement.cpp TrainedWeights.cpp
  USES Akg Plan Tensor)
