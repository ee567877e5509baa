// Counts the bytes of one launch, by the same loop nests that steer fusion.
#include "Cost/BodySteps.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace fusion {
namespace {

/// Each distinct operand once, and each result.
std::int64_t boundaryBytes(const Graph &graph, const Node &node) {
  std::int64_t written = 0;
  for (const ValueId result : node.results())
    written += deviceBytes(graph.type(result));
  llvm::SmallVector<std::pair<ValueId, std::int64_t>, 4> reads;
  for (std::size_t index = node.op == Op::Assign ? 1 : 0; index < node.operands.size(); ++index)
    reads.emplace_back(
        node.operands[index],
        bytesRead(node.op, index, deviceBytes(graph.type(node.operands[index])), written));
  llvm::sort(reads);
  reads.erase(std::unique(reads.begin(), reads.end()), reads.end());
  std::int64_t bytes = written;
  for (const auto &read : reads)
    bytes += read.second;
  return bytes;
}

/// Nothing for a foreign kernel that is no loop nest of ours.
std::optional<std::int64_t> fusedBytes(const Node &node, const DeviceFacts &facts) {
  const std::optional<Recipe> recipe = recipeOfKernel(node);
  if (!recipe)
    return std::nullopt;
  std::int64_t bytes = 0;
  for (const LoopNest &nest : BodySteps(*recipe, node).partNests(facts)) {
    if (nest.refusal)
      return std::nullopt;
    bytes += nest.bytes;
  }
  return bytes;
}

/// A library kernel is taken to be as good as can be: however many passes its expansion makes over
/// a row that does not fit on chip, it makes two.
std::int64_t secondPassBytes(const Graph &graph, const Node &node, const DeviceFacts &facts) {
  const auto isLarge = [&](ValueId operand) {
    return deviceBytes(graph.type(operand)) > facts.onChipBytes / std::ssize(node.operands);
  };
  if (!isComposite(node.op) || opInfo(node.op).kind == OpKind::Elementwise ||
      llvm::none_of(node.operands, isLarge))
    return 0;
  const std::optional<Recipe> recipe =
      makeRecipe(std::make_shared<Graph>(expansionOf(node, graph.types(node.operands))));
  if (!recipe)
    return 0;
  const LoopNest nest = BodySteps(*recipe, node).nest(facts);
  std::int64_t bytes = 0;
  for (const TensorId operand : nest.reread)
    if (operand < node.operands.size())
      bytes += deviceBytes(graph.type(node.operands[operand]));
  return bytes;
}

} // namespace
} // namespace fusion

std::int64_t TrafficCounter::bytesMoved(const Node &node) {
  if (node.op == Op::Constant || isView(node))
    return 0;
  const Cost &cost = kinds_.get(node, [&] {
    return node.op == Op::Fused ? Cost{fusion::fusedBytes(node, target_)}
                                : Cost{{}, fusion::secondPassBytes(graph_, node, target_)};
  });
  return cost.total ? *cost.total : fusion::boundaryBytes(graph_, node) + cost.reread;
}

} // namespace gradfuse
