gradfuse_library(Training
  SOURCES BatchNorms.cpp Dropout.cpp Loss.cpp Names.cpp NewHead.cpp Optimizer.cpp Options.cpp
          TrainingStep.cpp Variables.cpp
  USES Autodiff)
