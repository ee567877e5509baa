gradfuse_library(Loops
  SOURCES Access.cpp Arrays.cpp LibraryCall.cpp LoweredKernel.cpp
          Grids/Follow.cpp Grids/Geometry.cpp Grids/Launches.cpp Grids/ResultsInPlace.cpp
          Lower/Attention.cpp Lower/Convolutions.cpp Lower/Indexing.cpp Lower/Lower.cpp
          Lower/Movement.cpp Lower/Pools.cpp Lower/Products.cpp Lower/Reductions.cpp
          Lower/Windows.cpp
          Nests/Arrange.cpp Nests/LoopLists.cpp Nests/Nest.cpp Nests/Schedule.cpp Nests/Tiles.cpp
  USES Eval)
