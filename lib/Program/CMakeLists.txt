gradfuse_library(Program
  SOURCES Aliases.cpp BufferMap.cpp Build.cpp KernelGraphReader.cpp KernelGraphWriter.cpp
          Lifetimes.cpp Program.cpp
  USES Akg Plan Tensor)
