// Ops that one of MindSpore's operators computes once their operands are prepared. A composite op
// that has neither a call nor a rewrite is expanded.
#include "Library.h"

#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Optimizers.h"
#include "gradfuse/Target/Converter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target::mindspore {
namespace {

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

/// Numbers the elements of x, and scatters into them as into one column.
Exprs scatterIntoColumn(Rewriter &rewriter, const Node &node) {
  const Exprs in = rewriter[node.operands];
  const std::int64_t axis = node.attrs.get(attr::axis), count = in[1].type().elements();
  Ints starts{0};
  for (std::int64_t other = 0; other < in[1].rank(); ++other) {
    const std::int64_t stride = elementCount(IntsRef(in[0].shape()).drop_front(other + 1));
    for (const std::int64_t start : std::exchange(starts, {}))
      for (std::int64_t at = 0; at < in[1].dim(other); ++at)
        starts.push_back(other == axis ? start : start + at * stride);
  }
  const auto column = [](Expr x) { return reshape(x, {x.type().elements(), 1}); };
  const auto stride =
      static_cast<double>(elementCount(IntsRef(in[0].shape()).drop_front(axis + 1)));
  const Expr scaled = column(cast(in[1], DType::Int64)) * stride;
  const Expr positions =
      scaled + rewriter.builder().constant(Literal::ofIntegers(DType::Int64, {count, 1}, starts));
  const Expr scattered = rewriter.builder().create(
      node.op, {column(in[0]), positions, column(in[2])}, node.attrs.with({attr::axis, 0}));
  return {reshape(scattered, in[0].shape())};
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

Exprs addBiasAfterwards(Rewriter &rewriter, const Node &node) {
  const Exprs in = rewriter[node.operands];
  return {rewriter.builder().create(node.op, {in[0], in[1]}, node.attrs) + in[2]};
}

/// The result of an op on an empty operand depends on no value.
Exprs resultOfNothing(Rewriter &rewriter, const Node &node) {
  const Type &result = rewriter.source().type(node.result());
  if (opInfo(node.op).kind == OpKind::Contraction)
    return {constantAs(rewriter.builder(), Literal::splat(result.dtype, result.shape, 0),
                       result.layout)};
  const Type &x = rewriter.source().type(node.operands[0]);
  const Tensor empty = Tensor::of(Literal::splat(x.dtype, x.shape, 0));
  return {constantAs(rewriter.builder(),
                     evaluate(node, {empty}, {result.plain()})[0].literal().compacted(),
                     result.layout)};
}

/// Puts zeros between the elements of each strided axis, and then around all.
Exprs spreadByPads(Rewriter &rewriter, const Node &node) {
  const Shape &whole = node.attrs.get(attr::shape);
  Expr x = rewriter[node.operands[0]];
  if (x.type().elements() == 0)
    return {rewriter.builder().splat(x.dtype(), whole, 0)};
  Ints around(2 * whole.size());
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t count = x.dim(axis), stride = node.attrs.get(attr::strides)[axis];
    const std::int64_t span = (count - 1) * std::abs(stride) + 1;
    if (stride < 0)
      x = slice(x, axis, count - 1, -1, -1);
    if (span > count) {
      Shape spread = x.shape();
      spread[axis] *= std::abs(stride);
      x = unsqueeze(x, axis + 1);
      Ints gaps(2 * x.rank(), 0);
      gaps[x.rank() + axis + 1] = std::abs(stride) - 1;
      x = rewriter.builder().create(Op::Pad, {x}, {{attr::pads, gaps}});
      x = slice(reshape(x, spread), axis, 0, span);
    }
    around[axis] = node.attrs.get(attr::begin)[axis] - (stride < 0 ? span - 1 : 0);
    around[x.rank() + axis] = whole[axis] - around[axis] - span;
  }
  return {rewriter.builder().create(Op::Pad, {x}, {{attr::pads, around}})};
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

/// Scales and decays the gradient beforehand, and folds the correction of v's bias into Adam's
/// rate and epsilon.
Exprs prepareUpdate(Rewriter &rewriter, const Node &node) {
  const auto [written, at, scaleAt] = updatePositions(node.op);
  Exprs in = rewriter[node.operands];
  Expr gradient = deviceView(in[at]);
  if (in.size() > scaleAt)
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

Exprs repeat(Rewriter &rewriter, const Node &node, Attrs attrs, llvm::ArrayRef<Expr> operands) {
  return rewriter.builder().createTyped({node.op, std::move(attrs)}, idsOf(operands),
                                        rewriter.source().types(node.results()));
}

bool sumsNothing(const Graph &graph, const Node &node) {
  const OpKind kind = opInfo(node.op).kind;
  return (kind == OpKind::Reduction || kind == OpKind::Contraction) &&
         graph.type(node.operands[0]).elements() == 0 && graph.type(node.result()).elements() > 0;
}

Rewrite rewriteOf(const Graph &graph, const Node &node) {
  const auto hasDTypeOfResult = [&](ValueId value) {
    return graph.type(value).dtype == graph.type(node.result()).dtype;
  };
  if (poolForm(node.op))
    return poolRewriteOf(graph, node);
  if (sumsNothing(graph, node))
    return node.operands.size() > 2 ? addBiasAfterwards : resultOfNothing;
  if (opInfo(node.op).kind == OpKind::Contraction)
    return !hasDTypeOfResult(node.operands[0]) ? widenOperands
           : node.operands.size() > 2          ? addBiasAfterwards
                                               : broadcastBatches;
  switch (node.op) {
  case Op::StridedSliceGrad:
    return spreadByPads;
  case Op::DropoutGenMask:
    return maskByArithmetic;
  case Op::MaxPoolWithArgmax:
    return padBeforePoolWithArgmax;
  case Op::Round:
    return roundByRint;
  case Op::ElemAny:
    return anyByReduction;
  case Op::Split:
    return splitBySlices;
  case Op::TensorScatterElements:
    return scatterIntoColumn;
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
