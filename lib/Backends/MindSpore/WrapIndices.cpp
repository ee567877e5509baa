#include "gradfuse/Backends/MindSpore.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"

namespace gradfuse::target {
namespace {

/// The size of each axis that the node's second operand indexes. Empty if that holds no indices.
Ints indexedSizes(const Graph &graph, const Node &node) {
  switch (node.op) {
  case Op::Gather:
  case Op::GatherD:
  case Op::TensorScatterElements:
    return {graph.type(node.operands[0]).dim(node.attrs.get(attr::axis))};
  case Op::UnsortedSegmentSum:
    return {node.attrs.get(attr::numSegments)};
  case Op::GatherNd:
  case Op::TensorScatterAdd:
  case Op::TensorScatterUpdate: {
    const Shape &shape = graph.type(node.operands[0]).shape;
    return Ints(shape.begin(), shape.begin() + graph.type(node.operands[1]).dim(-1));
  }
  default:
    return {};
  }
}

bool hasNegatives(const Literal &indices) {
  for (std::int64_t at = 0; at < (indices.isSplat() ? 1 : indices.type().elements()); ++at)
    if (indices.integerAt(at) < 0)
      return true;
  return false;
}

bool mayBeNegative(const Graph &graph, ValueId indices) {
  const ValueId stored = behindViews(graph, indices);
  const Node *source = graph.producer(stored);
  if (isUnsigned(graph.type(indices).dtype) || graph.type(indices).elements() == 0)
    return false;
  if (source && source->op == Op::Constant)
    return hasNegatives(source->attrs.get(attr::value));
  if (source && source->op == Op::TopK)
    return stored != source->result(1);
  return !source || (source->op != Op::Argmax && source->op != Op::Argmin);
}

void wrapIn(Graph &graph, DType widest) {
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return !indexedSizes(graph, node).empty() && mayBeNegative(graph, node.operands[1]);
      },
      [&](Rewriter &rewriter, const Node &node) {
        Exprs operands = rewriter[node.operands];
        const Ints sizes = indexedSizes(graph, node);
        const Expr index =
            cast(operands[1], operands[1].dtype() == DType::Int64 ? widest : DType::Int32);
        const Shape shape = sizes.size() == 1 ? Shape{} : Shape{std::ssize(sizes)};
        const Expr wrapped =
            index + rewriter.builder().constant(Literal::ofIntegers(index.dtype(), shape, sizes));
        // An index that is out of range stays as it is, for the error that names it.
        const Expr isNegative = less(index, 0);
        operands[1] = where(logicalAnd(isNegative, greaterEqual(wrapped, 0)), wrapped, index);
        return rewriter.builder().createAll(node, idsOf(operands));
      });
}

} // namespace

void wrapIndices(Graph &graph, const TargetContext & /*context*/) { wrapIn(graph, DType::Int64); }

void wrapIndicesInInt32(Graph &graph, const TargetContext & /*context*/) {
  wrapIn(graph, DType::Int32);
}

} // namespace gradfuse::target
