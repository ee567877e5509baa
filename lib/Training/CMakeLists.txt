gradfuse_library(Training
  SOURCES Attention.cpp BatchNorms.cpp Dropout.cpp EvalMode.cpp Loss.cpp Names.cpp NewHead.cpp
          Lora.cpp LoraChoice.cpp LoraReads.cpp
          Optimizer.cpp Options.cpp TrainingStep.cpp Variables.cpp
          Accumulation.cpp DataParallel.cpp Derivatives.cpp LossGraph.cpp LossTerms.cpp Pool.cpp
  USES Autodiff Transforms)
