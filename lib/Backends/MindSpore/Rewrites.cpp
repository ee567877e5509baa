// Ops that one of MindSpore's operators computes once their operands are prepared. A composite op
// that has neither a call nor a rewrite is expanded.
#include "Library.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Optimizers.h"
#include "gradfuse/Target/Converter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target::mindspore {
namespace {

/// The node again, with the types of its results.
Exprs repeat(Rewriter &rewriter, const Node &node, Attrs attrs, llvm::ArrayRef<Expr> operands) {
  return rewriter.builder().createTyped({node.op, std::move(attrs)}, idsOf(operands),
                                        rewriter.source().types(node.results()));
}

Exprs roundByRint(Rewriter &rewriter, const Node &node) {
  const Expr x = deviceView(rewriter[node.operands[0]]);
  return {reformat(cast(isFloat(x.dtype()) ? unary(Op::Rint, x) : x, DType::Int32),
                   rewriter.source().type(node.result()))};
}

Exprs anyByReduction(Rewriter &rewriter, const Node &node) {
  const Expr x =
      reshape(rewriter[node.operands[0]], {1, rewriter[node.operands[0]].type().elements()});
  const Expr above = x.dtype() == DType::Bool ? x : greater(x, 0);
  return {cast(reduce(Op::ReduceMax, above, {1}, false), node.attrs.get(attr::dstType))};
}

Exprs splitBySlices(Rewriter &rewriter, const Node &node) {
  const Expr whole = rewriter[node.operands[0]], view = deviceView(whole);
  const std::int64_t axis = node.attrs.get(attr::axis);
  Exprs parts;
  std::int64_t begin = 0;
  // In NC1HWC0, the one blocked format that Split takes, each axis keeps its place.
  for (const ValueId result : node.results()) {
    const Type &type = rewriter.source().type(result);
    const std::int64_t end = begin + deviceShape(type)[axis];
    parts.push_back(reformat(slice(view, axis, begin, end), type));
    begin = end;
  }
  return parts;
}

/// MindSpore's TopK takes the largest along the last axis, and gives int32 indices.
Exprs topKOnLastAxis(Rewriter &rewriter, const Node &node) {
  const Expr x = rewriter[node.operands[0]];
  const std::int64_t last = x.rank() - 1;
  Ints swapped = axisRange(0, x.rank());
  std::swap(swapped[node.attrs.get(attr::axis)], swapped[last]);
  // For integers, -1 - x reverses the order without overflowing.
  const auto reversed = [&](Expr keys) {
    return !node.attrs.get(attr::smallest) ? keys : isFloat(keys.dtype()) ? -keys : -1 - keys;
  };
  const Exprs top = rewriter.builder().createAll(
      {Op::TopK,
       {{attr::k, node.attrs.get(attr::k)}, {attr::axis, last}, {attr::dstType, DType::Int32}}},
      {reversed(transpose(x, swapped))});
  const Expr values = transpose(reversed(top[0]), swapped);
  return {values, cast(transpose(top[1], swapped), rewriter.source().type(node.result(1)).dtype)};
}

Exprs widenOperands(Rewriter &rewriter, const Node &node) {
  Exprs operands = rewriter[node.operands];
  const Type &result = rewriter.source().type(node.result());
  for (Expr &value : operands)
    value = cast(value, widenHalf(result.dtype));
  return {
      cast(rewriter.builder().create(node.op, idsOf(operands), node.attrs.without(attr::dstType)),
           result.dtype)};
}

Exprs broadcastBatches(Rewriter &rewriter, const Node &node) {
  Exprs operands = rewriter[node.operands];
  for (Expr &matrices : llvm::MutableArrayRef<Expr>(operands).take_front(2)) {
    Shape shape = rewriter.source().type(node.result()).shape;
    std::copy(matrices.shape().end() - 2, matrices.shape().end(), shape.end() - 2);
    const bool hasAll = elementCount(shape) == matrices.type().elements();
    matrices = hasAll ? reshape(matrices, shape) : broadcastTo(matrices, shape);
  }
  return repeat(rewriter, node, node.attrs, operands);
}

Exprs addEpsilonFirst(Rewriter &rewriter, const Node &node) {
  constexpr std::size_t variance = 2;
  Exprs operands = rewriter[node.operands];
  operands[variance] = operands[variance] + (node.attrs.get(attr::epsilon) - builtInEpsilon);
  return repeat(rewriter, node, node.attrs.with({attr::epsilon, builtInEpsilon}), operands);
}

/// Where an optimizer's gradient is, and how many operands it has without a scale.
std::pair<std::size_t, std::size_t> gradientAndCount(Op op) {
  return op == Op::ApplyGradientDescent ? std::pair(2, 3)
         : op == Op::ApplyMomentum      ? std::pair(3, 5)
                                        : std::pair(9, 10);
}

/// Scales and decays the gradient beforehand, and folds the correction of v's bias into Adam's
/// rate and epsilon.
Exprs prepareUpdate(Rewriter &rewriter, const Node &node) {
  const auto [at, count] = gradientAndCount(node.op);
  Exprs in = rewriter[node.operands];
  Expr gradient = deviceView(in[at]);
  if (in.size() > count)
    gradient = gradient * reshape(in.pop_back_val(), {});
  if (const double decay = node.attrs.getOr(attr::weightDecay, 0); decay != 0)
    gradient = gradient + deviceView(in[0]) * decay;
  in[at] = reformat(gradient, in[at].type());
  if (node.op == Op::Adam) {
    const Expr correction = sqrt(1 - in[4]);
    in[4] = fullLike(in[4], 0);
    in[5] = in[5] * correction;
    in[8] = in[8] * correction;
  }
  return repeat(rewriter, node, node.attrs.without(attr::weightDecay), in);
}

} // namespace

Rewrite rewriteOf(const Graph &graph, const Node &node) {
  const auto hasDTypeOfResult = [&](ValueId value) {
    return graph.type(value).dtype == graph.type(node.result()).dtype;
  };
  if (poolForm(node.op))
    return poolRewriteOf(graph, node);
  if (opInfo(node.op).kind == OpKind::Contraction)
    return hasDTypeOfResult(node.operands[0]) ? broadcastBatches : widenOperands;
  switch (node.op) {
  case Op::Round:
    return roundByRint;
  case Op::ElemAny:
    return anyByReduction;
  case Op::Split:
    return splitBySlices;
  case Op::TopK:
    return topKOnLastAxis;
  case Op::LayerNormGrad:
  case Op::LayerNormXBackpropV2:
    return hasDTypeOfResult(node.operands[1]) && hasDTypeOfResult(node.operands[4])
               ? addEpsilonFirst
               : nullptr;
  case Op::ApplyGradientDescent:
  case Op::ApplyMomentum:
  case Op::Adam:
    return llvm::all_of(node.operands, hasDTypeOfResult) && !node.attrs.get(attr::skipOverflow)
               ? prepareUpdate
               : nullptr;
  default:
    return nullptr;
  }
}

} // namespace gradfuse::target::mindspore
