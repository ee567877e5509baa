gradfuse_library(Driver
  SOURCES Compile.cpp Import.cpp Inspect.cpp InspectOps.cpp Load.cpp Normalize.cpp OutputFolder.cpp Pipeline.cpp Report.cpp
  USES Import Autodiff Transforms Akg Fusion Target Plan Eval)
add_subdirectory(Run)
