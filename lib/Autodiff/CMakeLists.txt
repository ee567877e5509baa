gradfuse_library(Autodiff
  SOURCES Backpropagate.cpp
          BatchNorms.cpp Dropout.cpp Expand.cpp Loss.cpp Names.cpp NewHead.cpp Optimizer.cpp
          Options.cpp Rule.cpp Sweep.cpp TrainingStep.cpp Variables.cpp
          Rules/Contractions.cpp Rules/Control.cpp Rules/Elementwise.cpp Rules/Indexing.cpp
          Rules/Movement.cpp Rules/Network.cpp Rules/Reductions.cpp
  USES IR)
