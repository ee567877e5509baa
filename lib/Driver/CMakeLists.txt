gradfuse_library(Driver
  SOURCES Adapters.cpp Compile.cpp CompileFlags.cpp CompileJob.cpp Details.cpp Entries.cpp
          Import.cpp Normalize.cpp
          Pipeline.cpp Report.cpp Source.cpp
  USES Training Interchange Backends Fusion)
