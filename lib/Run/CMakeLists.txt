gradfuse_library(Run
  SOURCES Check.cpp Checkpoint.cpp Feed.cpp FolderContents.cpp FolderMemory.cpp FolderProgram.cpp
          Given.cpp GraphProgram.cpp ModelSaver.cpp Executable.cpp Run.cpp Scores.cpp
          Native/BuildCache.cpp Native/CCompiler.cpp Native/Native.cpp Native/OpenMpSetup.cpp
          Native/Profile.cpp
  USES Driver)
target_include_directories(gradfuseRun PRIVATE "${GRADFUSE_C_RUNTIME}")
