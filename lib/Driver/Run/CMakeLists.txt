target_sources(gradfuseDriver PRIVATE
  Check.cpp Checkpoint.cpp Feed.cpp FolderContents.cpp FolderMemory.cpp FolderProgram.cpp Given.cpp
  GraphProgram.cpp ModelSaver.cpp Program.cpp Run.cpp Scores.cpp Source.cpp)
