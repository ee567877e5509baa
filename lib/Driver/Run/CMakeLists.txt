target_sources(gradfuseDriver PRIVATE
  Checkpoint.cpp Feed.cpp FolderMemory.cpp FolderProgram.cpp GraphProgram.cpp Program.cpp Run.cpp
  Scores.cpp)
