target_sources(gradfuseImport PRIVATE
  Block.cpp Branch.cpp Call.cpp ChannelsLast.cpp Decoder.cpp Interpreter.cpp MindIR.cpp Model.cpp
  OpTable.cpp Outline.cpp Setting.cpp Value.cpp
  Ops/Activations.cpp Ops/Attention.cpp Ops/Convolutions.cpp Ops/Ctc.cpp Ops/Derive.cpp
  Ops/DerivedGradients.cpp Ops/Elementwise.cpp Ops/Gradients.cpp Ops/Indexing.cpp Ops/Language.cpp
  Ops/Losses.cpp Ops/Matrices.cpp Ops/Movement.cpp Ops/Normalizations.cpp Ops/Optimizers.cpp
  Ops/Patches.cpp Ops/Pooling.cpp Ops/Recurrent.cpp Ops/Reductions.cpp Ops/Resampling.cpp
  Ops/Scalars.cpp Ops/Shapes.cpp Ops/Windows.cpp)
