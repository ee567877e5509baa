gradfuse_library(Fusion
  SOURCES ExpandForLibrary.cpp Fusion.cpp Verify.cpp
          Cluster/Cluster.cpp Cluster/CycleGuard.cpp Cluster/Explain.cpp Cluster/Kernels.cpp
          Cluster/Parallel.cpp Cluster/Products.cpp Cluster/Recompute.cpp Cluster/Seed.cpp
          Cost/AssignMaps.cpp Cost/AtomicAdd.cpp Cost/BodySteps.cpp Cost/LoopNest.cpp
          Cost/Traffic.cpp Cost/Traits.cpp
          Lower/Expand.cpp Lower/Frame.cpp Lower/IndexMap.cpp Lower/Lower.cpp Lower/LowerBlocked.cpp
          Lower/Recipe.cpp Lower/StepGraph.cpp
          Outline/Body.cpp Outline/BodyPool.cpp Outline/Outline.cpp Outline/Parts.cpp
          Policy/Flags.cpp Policy/OpLists.cpp
  USES Plan Target Transforms)
