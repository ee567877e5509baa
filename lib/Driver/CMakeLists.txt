gradfuse_library(Driver
  SOURCES Compile.cpp CompileJob.cpp Depfile.cpp FileSwitch.cpp FolderWriter.cpp Import.cpp Load.cpp
          Normalize.cpp OutputFolder.cpp Pipeline.cpp Report.cpp
  USES Import Autodiff Transforms Akg Fusion Target Plan CodeGen Eval)
add_subdirectory(Inspect)
add_subdirectory(Native)
add_subdirectory(Run)
