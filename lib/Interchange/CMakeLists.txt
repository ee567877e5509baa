# AKG JSON is a library of its own, since the compiler writes it without the model readers.
add_subdirectory(Akg)

gradfuse_library(Interchange
  SOURCES ImportFlags.cpp Load.cpp LoadModel.cpp
          Batch/Raise.cpp Batch/Rows.cpp Batch/Rules.cpp
          Common/Activations.cpp Common/BoundValues.cpp Common/Building.cpp
          Common/ConstantFolder.cpp Common/Convolutions.cpp Common/DimSizes.cpp Common/Einsum.cpp
          Common/Formula.cpp Common/Functions.cpp Common/GridSampling.cpp Common/Inputs.cpp
          Common/Layers.cpp Common/Losses.cpp Common/Normalizations.cpp Common/Pooling.cpp
          Common/Random.cpp Common/Recurrent.cpp Common/Resampling.cpp Common/Slicing.cpp
          Common/Sliding.cpp Common/StoredData.cpp
          MindIR/Block.cpp MindIR/Branch.cpp MindIR/Buffers.cpp MindIR/Call.cpp
          MindIR/ChannelsLast.cpp MindIR/Decoder.cpp MindIR/Importers.cpp MindIR/Interpreter.cpp
          MindIR/MindIR.cpp MindIR/Model.cpp MindIR/Outline.cpp MindIR/Setting.cpp MindIR/Value.cpp
          MindIR/Ops/Activations.cpp MindIR/Ops/Attention.cpp MindIR/Ops/Convolutions.cpp
          MindIR/Ops/Ctc.cpp MindIR/Ops/Derive.cpp MindIR/Ops/DerivedGradients.cpp
          MindIR/Ops/Elementwise.cpp MindIR/Ops/Gradients.cpp MindIR/Ops/InPlace.cpp
          MindIR/Ops/Indexing.cpp MindIR/Ops/Language.cpp MindIR/Ops/Losses.cpp
          MindIR/Ops/Matrices.cpp MindIR/Ops/Movement.cpp MindIR/Ops/Normalizations.cpp
          MindIR/Ops/Optimizers.cpp MindIR/Ops/Patches.cpp MindIR/Ops/Pooling.cpp
          MindIR/Ops/Recurrent.cpp MindIR/Ops/Reductions.cpp MindIR/Ops/Resampling.cpp
          MindIR/Ops/Scalars.cpp MindIR/Ops/Shapes.cpp MindIR/Ops/Windows.cpp
          Onnx/ExporterChanges.cpp Onnx/FxNode.cpp Onnx/Importers.cpp Onnx/Initializers.cpp
          Onnx/LostParameters.cpp Onnx/Message.cpp Onnx/Model.cpp Onnx/ModelFiles.cpp
          Onnx/ModelReader.cpp Onnx/ModelWriter.cpp Onnx/Needed.cpp Onnx/NodeView.cpp Onnx/Onnx.cpp
          Onnx/Outline.cpp Onnx/Save.cpp Onnx/SaveAdapters.cpp Onnx/SavedPool.cpp Onnx/Scope.cpp
          Onnx/TensorNames.cpp Onnx/TensorReader.cpp Onnx/TensorUses.cpp Onnx/TiedWeights.cpp
          Onnx/TrainingFacts.cpp Onnx/Weights.cpp
          Onnx/Export/Arithmetic.cpp Onnx/Export/Convolutions.cpp Onnx/Export/GraphWriter.cpp
          Onnx/Export/Lower.cpp Onnx/Export/Movement.cpp Onnx/Export/Pools.cpp
          Onnx/Export/Random.cpp Onnx/Export/RealFunctions.cpp Onnx/Export/Reductions.cpp
          Onnx/Export/Spellings.cpp Onnx/Export/Step.cpp Onnx/Export/WindowTables.cpp
          Onnx/Ops/Activations.cpp Onnx/Ops/Attention.cpp Onnx/Ops/ControlFlow.cpp
          Onnx/Ops/Convolutions.cpp Onnx/Ops/Elementwise.cpp Onnx/Ops/Fourier.cpp
          Onnx/Ops/FusedAttention.cpp Onnx/Ops/FusedLayers.cpp Onnx/Ops/Generators.cpp
          Onnx/Ops/Indexing.cpp Onnx/Ops/Levels.cpp Onnx/Ops/Losses.cpp Onnx/Ops/Matrices.cpp
          Onnx/Ops/Movement.cpp Onnx/Ops/Normalizations.cpp Onnx/Ops/Pooling.cpp
          Onnx/Ops/Quantization.cpp Onnx/Ops/Random.cpp Onnx/Ops/Recurrent.cpp
          Onnx/Ops/Reductions.cpp Onnx/Ops/Resize.cpp Onnx/Ops/RoiAlign.cpp Onnx/Ops/Sequences.cpp
          Onnx/Ops/Shapes.cpp Onnx/Ops/Windows.cpp
          Onnx/Rules/RuleFile.cpp Onnx/Rules/RuleUse.cpp
          Torch/Archive.cpp Torch/Call.cpp Torch/Dims.cpp Torch/Importers.cpp Torch/Interpreter.cpp
          Torch/Needed.cpp Torch/ProgramReader.cpp Torch/StoredTensors.cpp Torch/Symbols.cpp
          Torch/Tensor.cpp Torch/Torch.cpp
          Torch/Ops/Activations.cpp Torch/Ops/ControlFlow.cpp Torch/Ops/Convolutions.cpp
          Torch/Ops/Creation.cpp Torch/Ops/Elementwise.cpp Torch/Ops/Gradients.cpp
          Torch/Ops/Indexing.cpp Torch/Ops/Losses.cpp Torch/Ops/Matrices.cpp Torch/Ops/Movement.cpp
          Torch/Ops/Normalizations.cpp Torch/Ops/Pooling.cpp Torch/Ops/Random.cpp
          Torch/Ops/Recurrent.cpp Torch/Ops/Reductions.cpp Torch/Ops/Resampling.cpp
          Torch/Ops/Sorting.cpp Torch/Ops/Views.cpp
  USES Akg Eval Autodiff Transforms)
target_include_directories(gradfuseInterchange SYSTEM PRIVATE "${GRADFUSE_PROTOZERO_HEADERS}")
