target_sources(gradfuseDriver PRIVATE
  Compilation.cpp Dot.cpp Folder.cpp Model.cpp Ops.cpp Page.cpp Table.cpp)
