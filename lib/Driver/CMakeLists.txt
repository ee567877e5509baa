gradfuse_library(Driver
  SOURCES Compile.cpp CompileJob.cpp Depfile.cpp FileSwitch.cpp FolderWriter.cpp Import.cpp
          Normalize.cpp OutputFolder.cpp Pipeline.cpp Report.cpp Source.cpp
  USES Training Interchange Backends Fusion)
