// The table of ONNX ops. Each family has a file in this folder, which lists its rows.
//
// An importer builds IR for one node, as in `return {exp(node.input(0))};`. It need not fold
// constants or mind the order in which it makes nodes, and what it makes in vain is removed.
#pragma once

#include "Onnx/NodeView.h"

#include <vector>

namespace gradfuse::onnx {

/// What an importer knows of its op.
struct Understood {
  std::size_t inputs = SIZE_MAX;
  /// The names, between spaces.
  std::optional<std::string_view> attributes{};
};

struct OpRow {
  /// Checks the node, builds it, and passes on the levels of quantized inputs.
  Bindings import(const NodeView &node) const;

  /// With its domain, unless that is the default one: "com.microsoft.Gelu".
  std::string_view opType;
  /// Returns the outputs in order. One that the node does not want may be null or left off.
  Bindings (*build)(const NodeView &node);
  /// The IR op that does the main work, for `gradfuse inspect --ops`.
  Op mainOp;
  /// A node with more is refused. onnxruntime adds to its ops without giving them a new version.
  Understood understood{};
};
using OpRows = std::vector<OpRow>;

OpRows activationOps();
OpRows attentionOps();
OpRows controlFlowOps();
OpRows convolutionOps();
OpRows elementwiseOps();
OpRows fourierOps();
OpRows fusedAttentionOps();
OpRows fusedLayerOps();
OpRows generatorOps();
OpRows indexingOps();
OpRows lossOps();
OpRows matrixOps();
OpRows movementOps();
OpRows normalizationOps();
OpRows poolingOps();
OpRows quantizationOps();
OpRows randomOps();
OpRows recurrentOps();
OpRows reductionOps();
OpRows regionOps();
OpRows resizeOps();
OpRows sequenceOps();
OpRows shapeOps();

} // namespace gradfuse::onnx
