// Plain gradient descent leaves a row without a gradient as it is, so an embedding's update need
// not visit the others. Decay, momentum and a norm for clipping do need them all.
#include "gradfuse/Transforms/Transforms.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Optimizers.h"
#include "gradfuse/IR/Rewriter.h"

#include <limits>

namespace gradfuse {
namespace {

/// A gradient as the sums of some rows, and whatever else is added to it.
struct SplitGradient {
  llvm::SmallVector<const Node *, 2> lookups{};
  Values dense{};
};

/// Finding repeated indices compares each with each, which must cost less than a dense gradient.
bool hasFewRows(const Graph &graph, const Node &sums) {
  const Type &table = graph.type(sums.result());
  const std::int64_t rows = graph.type(sums.operands[1]).elements();
  return rows > 0 && rows <= table.dim(0) / 4 && rows <= table.elements() / rows &&
         table.dim(0) < (1 << std::numeric_limits<float>::digits);
}

SplitGradient splitGradient(const Graph &graph, const Uses &uses, ValueId gradient) {
  SplitGradient split;
  for (Values terms{gradient}; !terms.empty();) {
    const ValueId term = terms.pop_back_val();
    const Node *node = uses.hasOneUse(term) ? graph.producer(term) : nullptr;
    const auto isWhole = [&](ValueId operand) { return graph.type(operand) == graph.type(term); };
    if (node && node->op == Op::UnsortedSegmentSum && hasFewRows(graph, *node))
      split.lookups.push_back(node);
    else if (node && (node->op == Op::Add || node->op == Op::AddN) &&
             llvm::all_of(node->operands, isWhole))
      terms.append(node->operands.rbegin(), node->operands.rend());
    else
      split.dense.push_back(term);
  }
  return split;
}

/// Adds up the rows of equal indices in the first of them, so that the weight is rounded once.
Expr summedByIndex(Expr rows, Expr indices) {
  Builder &build = rows.builder();
  const std::int64_t count = indices.dim(0);
  const Expr keys = cast(indices, DType::Float32), column = unsqueeze(keys, 1);
  const Expr positions =
      build.constant(Literal::ofIntegers(DType::Float32, {count}, axisRange(0, count)));
  const Expr matches = where(equal(column, keys), positions, static_cast<double>(count));
  const Expr first = cast(reduce(Op::ReduceMin, matches, {1}, false), DType::Int32);
  return build.create(Op::UnsortedSegmentSum, {rows, first}, {{attr::numSegments, count}});
}

Expr updateSparsely(Rewriter &rewriter, const Node &update, const SplitGradient &gradient) {
  Builder &build = rewriter.builder();
  Expr weight = rewriter[update.operands[0]];
  const Expr rate = rewriter[update.operands[1]];
  if (const Values dense = idsOf(rewriter[gradient.dense]); !dense.empty())
    weight = build.create(
        update.op, {weight, rate, dense.size() > 1 ? build.create(Op::AddN, dense) : dense[0]},
        update.attrs);
  for (const Node *lookup : gradient.lookups) {
    Shape shape = weight.shape();
    shape[0] = rewriter[lookup->operands[1]].type().elements();
    const Expr indices = reshape(rewriter[lookup->operands[1]], {shape[0]});
    const Expr sums = summedByIndex(reshape(rewriter[lookup->operands[0]], shape), indices);
    const Expr steps = -(sums * reshape(cast(rate, sums.dtype()), {}));
    weight = build.create(Op::ScatterAdd, {weight, indices, steps});
  }
  return weight;
}

} // namespace

void updateRowsSparsely(Graph &graph) {
  if (!holdsOp(graph, Op::UnsortedSegmentSum))
    return;
  const Uses uses(graph);
  SplitGradient gradient;
  rewriteWhere(
      graph,
      [&](const Node &node) {
        if (node.op != Op::ApplyGradientDescent || node.operands.size() > descentPositions.scale ||
            node.attrs.getOr(attr::weightDecay, 0) != 0)
          return false;
        const ValueId given = node.operands[descentPositions.gradient];
        const Type &weight = graph.type(node.operands[0]);
        if (isHalf(weight.dtype) || graph.type(given) != weight)
          return false;
        gradient = splitGradient(graph, uses, given);
        return !gradient.lookups.empty();
      },
      [&](Rewriter &rewriter, const Node &node) -> Exprs {
        return {updateSparsely(rewriter, node, gradient)};
      });
}

} // namespace gradfuse
