gradfuse_library(Inspect
  SOURCES Compilation.cpp Dot.cpp Folder.cpp Model.cpp Ops.cpp Page.cpp Purpose.cpp Table.cpp
  USES Driver)
