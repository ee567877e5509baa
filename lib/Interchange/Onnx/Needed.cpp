#include "Onnx/Needed.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::onnx {

static std::vector<bool> markNeeded(const ModelGraph &graph, llvm::ArrayRef<std::string> kept,
                                    bool entersSubgraphs) {
  llvm::DenseSet<llvm::StringRef> names(graph.nodes.size());
  names.insert(graph.outputs.begin(), graph.outputs.end());
  names.insert(kept.begin(), kept.end());
  std::vector<bool> needed(graph.nodes.size());
  for (std::size_t index = graph.nodes.size(); index-- > 0;) {
    const ModelNode &node = graph.nodes[index];
    needed[index] = llvm::any_of(
        node.outputs, [&](std::string_view name) { return !name.empty() && names.contains(name); });
    if (needed[index])
      for (const std::string_view name : entersSubgraphs ? namesReadBy(node) : node.inputs)
        names.insert(name);
  }
  return needed;
}

void removeUnneededNodes(ModelGraph &graph, llvm::ArrayRef<std::string> kept) {
  const std::vector<bool> needed = markNeeded(graph, kept, true);
  const ModelNode *first = graph.nodes.data();
  llvm::erase_if(graph.nodes, [&](const ModelNode &node) { return !needed[&node - first]; });
}

std::vector<const ModelNode *> surelyNeededNodes(const ModelGraph &graph,
                                                 llvm::ArrayRef<std::string> kept) {
  const std::vector<bool> needed = markNeeded(graph, kept, false);
  std::vector<const ModelNode *> nodes;
  for (std::size_t index = 0; index < needed.size(); ++index)
    if (needed[index])
      nodes.push_back(&graph.nodes[index]);
  return nodes;
}

} // namespace gradfuse::onnx
