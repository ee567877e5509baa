gradfuse_library(Import
  SOURCES
    Common/Building.cpp Common/Einsum.cpp Common/Folder.cpp Common/GridSampling.cpp
    Common/Inputs.cpp Common/Layers.cpp Common/Resampling.cpp Common/Slicing.cpp Common/Sliding.cpp
    Common/StoredData.cpp
    Onnx/Initializers.cpp Onnx/Message.cpp Onnx/Model.cpp Onnx/ModelReader.cpp Onnx/ModelWriter.cpp
    Onnx/NodeView.cpp Onnx/Onnx.cpp Onnx/OpTable.cpp Onnx/Outline.cpp Onnx/Save.cpp Onnx/Scope.cpp
    Onnx/TensorNames.cpp Onnx/TensorReader.cpp Onnx/TensorUses.cpp Onnx/TiedWeights.cpp
    Onnx/Weights.cpp
    Onnx/Ops/Activations.cpp Onnx/Ops/Attention.cpp Onnx/Ops/ControlFlow.cpp
    Onnx/Ops/Convolutions.cpp Onnx/Ops/Elementwise.cpp Onnx/Ops/Generators.cpp Onnx/Ops/Indexing.cpp
    Onnx/Ops/Losses.cpp Onnx/Ops/Matrices.cpp Onnx/Ops/Movement.cpp Onnx/Ops/Normalizations.cpp
    Onnx/Ops/Pooling.cpp Onnx/Ops/Recurrent.cpp Onnx/Ops/Reductions.cpp Onnx/Ops/Resize.cpp
    Onnx/Ops/Sequences.cpp Onnx/Ops/Shapes.cpp Onnx/Ops/Windows.cpp
  USES Eval Autodiff)
target_include_directories(gradfuseImport SYSTEM PRIVATE "${GRADFUSE_PROTOZERO_HEADERS}")
add_subdirectory(MindIR)
