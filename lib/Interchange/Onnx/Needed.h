// Which nodes of a model its outputs need. The nodes must be sorted.
#pragma once

#include "Onnx/Model.h"

namespace gradfuse::onnx {

/// Removes the nodes that neither the graph's outputs nor the tensors in `kept` need.
void removeUnneededNodes(ModelGraph &graph, llvm::ArrayRef<std::string> kept);

/// The nodes that are needed whichever branches are taken.
std::vector<const ModelNode *> surelyNeededNodes(const ModelGraph &graph,
                                                 llvm::ArrayRef<std::string> kept);

} // namespace gradfuse::onnx
