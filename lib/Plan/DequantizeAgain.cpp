#include "gradfuse/Plan/Plan.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

/// What a value is made of. A node's results take the greatest of its operands'.
enum class Makeup : std::uint8_t { FloatWeights, QuantizedWeight, Other };

std::int64_t largestBytes(const Graph &graph, auto values) {
  std::int64_t bytes = 0;
  for (const ValueId value : values)
    bytes = std::max(bytes, deviceBytes(graph.type(value)));
  return bytes;
}

/// The nodes that widen or rearrange a quantized weight, and read no input or state.
NodeTable<bool> findDequantizers(const Graph &graph) {
  ValueTable<Makeup> makeups(graph, Makeup::Other);
  for (const Parameter &parameter : graph.parameters())
    if (const DType dtype = graph.type(parameter.value).dtype; parameter.role == Role::Weight)
      makeups[parameter.value] = isInteger(dtype) && byteWidth(dtype) == 1 ? Makeup::QuantizedWeight
                                                                           : Makeup::FloatWeights;
  NodeTable<bool> dequantizes(graph, false);
  for (const Node &node : graph.nodes()) {
    if (node.op == Op::Broadcast)
      for (const Ref ref : node.refs())
        makeups[node.result(ref.result)] = makeups[node.operands[ref.operand]];
    if (!node.refs().empty() ||
        largestBytes(graph, node.results()) < largestBytes(graph, ValuesRef(node.operands)))
      continue;
    Makeup makeup = Makeup::FloatWeights;
    for (const ValueId operand : node.operands)
      makeup = std::max(makeup, makeups[operand]);
    for (const ValueId result : node.results())
      makeups[result] = makeup;
    dequantizes[node.id] = makeup == Makeup::QuantizedWeight;
  }
  return dequantizes;
}

class Repeater {
public:
  Repeater(const Graph &graph, NodeTable<bool> dequantizes)
      : graph_(graph), dequantizes_(std::move(dequantizes)), isRepeated_(graph, false),
        repeats_(graph), rewriter_(graph) {}

  Graph run() {
    for (const Node &node : graph_.nodes()) {
      if (node.location.backward && !dequantizes_[node.id]) {
        for (const Node *source : takeSourcesOf(node))
          repeat(*source);
        rewriter_.keep(node, node, backwardOperandsOf(node));
      } else {
        rewriter_.keep(node);
      }
    }
    return rewriter_.finish();
  }

private:
  /// The dequantizers that lead to the node and have no repeat yet, in the order of the graph.
  std::vector<const Node *> takeSourcesOf(const Node &node) {
    std::vector<const Node *> sources;
    for (Values pending(node.operands.begin(), node.operands.end()); !pending.empty();) {
      const Node *source = graph_.producer(pending.pop_back_val());
      if (source && dequantizes_[source->id] && !isRepeated_[source->id]) {
        isRepeated_[source->id] = true;
        sources.push_back(source);
        llvm::append_range(pending, source->operands);
      }
    }
    llvm::sort(sources, [](const Node *a, const Node *b) { return a->id.index < b->id.index; });
    return sources;
  }

  Values backwardOperandsOf(const Node &node) {
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(repeats_[operand] ? repeats_[operand] : ValueId(rewriter_[operand]));
    return operands;
  }

  void repeat(const Node &node) {
    const Node &copy = rewriter_.repeat(node, backwardOperandsOf(node));
    for (std::size_t index = 0; index < node.resultCount; ++index)
      repeats_[node.result(index)] = copy.result(index);
  }

  const Graph &graph_;
  NodeTable<bool> dequantizes_, isRepeated_;
  ValueTable<ValueId> repeats_;
  Rewriter rewriter_;
};

} // namespace

void dequantizeAgain(Graph &graph) {
  NodeTable<bool> dequantizes = findDequantizers(graph);
  if (llvm::none_of(graph.nodes(), [&](const Node &node) { return dequantizes[node.id]; }))
    return;
  graph = Repeater(graph, std::move(dequantizes)).run();
  removeDeadNodes(graph);
}

} // namespace gradfuse
