gradfuse_library(Autodiff
  SOURCES Backpropagate.cpp Expand.cpp GradientSums.cpp Rule.cpp Sweep.cpp
          Rules/Contractions.cpp Rules/Control.cpp Rules/Elementwise.cpp Rules/Indexing.cpp
          Rules/Movement.cpp Rules/Network.cpp Rules/Reductions.cpp
  USES IR)
