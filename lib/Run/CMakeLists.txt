gradfuse_library(Run
  SOURCES AkgReview.cpp Executable.cpp FolderContents.cpp Run.cpp
          Check/Check.cpp Check/Tolerances.cpp
          Data/Checkpoint.cpp Data/Feed.cpp Data/Given.cpp Data/ModelSaver.cpp Data/SavedTensors.cpp Data/Scores.cpp
          Native/BuildCache.cpp Native/CCompiler.cpp Native/Native.cpp Native/OpenMpSetup.cpp
          Native/Profile.cpp
          Reference/FolderExecutor.cpp Reference/FolderMemory.cpp Reference/GraphExecutor.cpp
  USES Driver)
target_include_directories(gradfuseRun PRIVATE "${GRADFUSE_C_RUNTIME}")
