#include "gradfuse/IR/NodeKinds.h"

namespace gradfuse {

static std::uint64_t hashOfKind(const Graph &graph, const Node &node) {
  std::uint64_t hash = mixHash(node.attrs.hash(), static_cast<std::uint64_t>(node.op));
  for (const Region &region : node.regions)
    hash = mixHash(hash, reinterpret_cast<std::uintptr_t>(region.get()));
  for (const ValueId operand : node.operands)
    hash = mixHash(hash, graph.typeId(operand).index);
  for (std::size_t index = 0; index < node.resultCount; ++index)
    hash = mixHash(hash, graph.typeId(node.result(index)).index);
  return hash;
}

static bool areOneKind(const Graph &graph, const Node &a, const Node &b) {
  if (a.op != b.op || a.operands.size() != b.operands.size() || a.resultCount != b.resultCount)
    return false;
  for (std::size_t index = 0; index < a.operands.size(); ++index)
    if (graph.typeId(a.operands[index]) != graph.typeId(b.operands[index]))
      return false;
  return graph.haveSameResultTypes(a, b) && a.attrs == b.attrs && a.regions == b.regions;
}

std::uint32_t NodeKinds::of(const Node &node) {
  const std::uint32_t kind =
      index_.findOrAdd(hashOfKind(graph_, node), firsts_.size(), [&](std::uint32_t known) {
        return areOneKind(graph_, *firsts_[known], node);
      });
  if (kind == firsts_.size())
    firsts_.push_back(&node);
  return kind;
}

} // namespace gradfuse
