gradfuse_library(Fusion
  SOURCES AtomicAdd.cpp Body.cpp BodyPool.cpp Cluster.cpp CycleGuard.cpp Expand.cpp Explain.cpp
          Flags.cpp Frame.cpp Fusion.cpp IndexMap.cpp Kernels.cpp LoopNest.cpp Lower.cpp LowerBlocked.cpp
          OpLists.cpp Outline.cpp Parallel.cpp Parts.cpp Placement.cpp Recipe.cpp Recompute.cpp
          Seed.cpp StepGraph.cpp Traffic.cpp
  USES Target Transforms)
