// The table of ONNX ops. Each family has a file in this folder, which lists its rows.
//
// An importer builds IR for one node, as in `return {exp(node.input(0))};`. It need not fold
// constants or mind the order in which it makes nodes, and what it makes in vain is removed.
#pragma once

#include "Onnx/NodeView.h"

#include <vector>

namespace gradfuse::onnx {

struct OpRow {
  std::string_view opType;
  /// Returns the outputs in order. One that the node does not want may be null or left off.
  Bindings (*import)(const NodeView &node);
  /// The IR op that does the main work, for `gradfuse inspect --ops`.
  Op mainOp;
};
using OpRows = std::vector<OpRow>;

OpRows activationOps();
OpRows attentionOps();
OpRows controlFlowOps();
OpRows convolutionOps();
OpRows elementwiseOps();
OpRows generatorOps();
OpRows indexingOps();
OpRows lossOps();
OpRows matrixOps();
OpRows movementOps();
OpRows normalizationOps();
OpRows poolingOps();
OpRows recurrentOps();
OpRows reductionOps();
OpRows resizeOps();
OpRows sequenceOps();
OpRows shapeOps();

} // namespace gradfuse::onnx
