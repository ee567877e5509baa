gradfuse_library(Driver
  SOURCES Compile.cpp CompileJob.cpp Import.cpp Normalize.cpp Pipeline.cpp Report.cpp Source.cpp
  USES Training Interchange Backends Fusion)
