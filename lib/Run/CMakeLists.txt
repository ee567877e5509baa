gradfuse_library(Run
  SOURCES AkgReview.cpp Executable.cpp FolderContents.cpp Review.cpp Run.cpp Sources.cpp
          StopRequest.cpp Subject.cpp
          Check/Check.cpp Check/Tolerances.cpp Check/Widen.cpp
          Check/Differences.cpp Check/Gradients.cpp Check/RuleReview.cpp
          Data/Checkpoint.cpp Data/Destinations.cpp Data/Epoch.cpp Data/Feed.cpp Data/Intake.cpp Data/Trim.cpp
          Data/Validation.cpp Data/Fit.cpp Data/Given.cpp Data/Merge.cpp
          Data/Loss.cpp Data/ModelSaver.cpp Data/SavedTensors.cpp Data/Schedule.cpp Data/Scores.cpp
          Divergence/Origin.cpp Divergence/RestartPoint.cpp Divergence/Watch.cpp
          Native/BuildCache.cpp Native/CCompiler.cpp Native/LoadedStep.cpp Native/OnCpu.cpp
          Native/OnGpu.cpp Native/OpenMpSetup.cpp Native/Profile.cpp Native/SharedLibrary.cpp
          Ranks/Agreement.cpp Ranks/Cores.cpp Ranks/Ranks.cpp
          Reference/FolderExecutor.cpp Reference/FolderMemory.cpp Reference/GraphExecutor.cpp
  USES Driver)
target_include_directories(gradfuseRun PRIVATE ../Backends/Gpu/Runtime)
