// Rules of reductions, scans and TopK.
#include "Rule.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::autodiff {
namespace {

/// A reduction's result or its gradient, shaped to broadcast against the operand.
Expr withKeptDims(const RuleContext &c, Expr reduced) {
  return reshape(reduced, keptShape(c.shape(), c.attrs().get(attr::axes)));
}

Exprs reduceSumGrad(RuleContext &c) { return {broadcastTo(withKeptDims(c, c.dy()), c.shape())}; }

Exprs reduceMeanGrad(RuleContext &c) {
  const auto count = static_cast<double>(reducedCount(c.shape(), c.attrs().get(attr::axes)));
  // A count may be beyond the range of a 16-bit type.
  const Expr dy = isHalf(c.type().dtype) ? cast(c.dy(), DType::Float32) : c.dy();
  return {broadcastTo(cast(withKeptDims(c, dy) / count, c.type().dtype), c.shape())};
}

/// Ties share evenly, as in torch.amax.
Exprs reduceExtremumGrad(RuleContext &c) {
  const Expr wins = equal(c.x(), withKeptDims(c, c.y()));
  const Expr winners = reduceSum(cast(wins, c.type().dtype), c.attrs().get(attr::axes), true);
  return {where(wins, withKeptDims(c, c.dy()) / winners, 0)};
}

Expr scan(Op op, Expr x, std::int64_t axis, bool exclusive, bool reverse) {
  return x.builder().create(
      op, {x}, {{attr::axis, axis}, {attr::exclusive, exclusive}, {attr::reverse, reverse}});
}

/// The product of the other elements, without a division, which a zero would spoil.
Exprs reduceProdGrad(RuleContext &c) {
  const Ints &axes = c.attrs().get(attr::axes);
  Ints order = axisRange(0, c.type().rank());
  llvm::erase_if(order, [&](std::int64_t axis) { return llvm::is_contained(axes, axis); });
  const std::int64_t rowCount = reducedCount(c.shape(), order);
  llvm::append_range(order, axes);

  const Expr moved = transpose(c.x(), order);
  const Expr rows = reshape(moved, {rowCount, reducedCount(c.shape(), axes)});
  const Expr others =
      scan(Op::CumProd, rows, 1, true, false) * scan(Op::CumProd, rows, 1, true, true);
  return {withKeptDims(c, c.dy()) *
          transpose(reshape(others, moved.shape()), inversePermutation(order))};
}

Exprs cumSumGrad(RuleContext &c) {
  const Attrs &attrs = c.attrs();
  return {scan(Op::CumSum, c.dy(), attrs.get(attr::axis), attrs.get(attr::exclusive),
               !attrs.get(attr::reverse))};
}

/// For each position along the scanned axis, the element `distance` further in the direction of
/// the scan, or zero beyond the end.
Expr lookAhead(Expr x, std::int64_t distance, const Attrs &attrs) {
  const std::int64_t axis = attrs.get(attr::axis), length = x.dim(axis);
  if (distance >= length)
    return fullLike(x, 0);
  const Expr zeros = fullLike(slice(x, axis, 0, distance), 0);
  return attrs.get(attr::reverse) ? concat({zeros, slice(x, axis, 0, length - distance)}, axis)
                                  : concat({slice(x, axis, distance, length), zeros}, axis);
}

/// CumProd's gradient without a division. It is the product before i times s[i], where
/// s[i] = dy[i] + x[i+1] * s[i+1], and each trip doubles the terms that s holds. The trips are
/// unrolled, since a While would have no gradient in turn.
Expr cumProdGradWithZeros(Expr x, Expr dy, const Attrs &attrs) {
  const std::int64_t axis = attrs.get(attr::axis);
  Expr factor = lookAhead(x, 1, attrs);
  Expr sum = attrs.get(attr::exclusive) ? lookAhead(dy, 1, attrs) : dy;
  for (std::int64_t reach = 1; reach < x.dim(axis); reach *= 2) {
    sum = sum + factor * lookAhead(sum, reach, attrs);
    factor = factor * lookAhead(factor, reach, attrs);
  }
  return scan(Op::CumProd, x, axis, true, attrs.get(attr::reverse)) * sum;
}

Exprs cumProdGrad(RuleContext &c) {
  if (c.type().elements() == 0)
    return {noGrad};
  const Attrs &attrs = c.attrs();
  const Expr hasZero = reduce(Op::ReduceMax, equal(c.x(), 0), axisRange(0, c.type().rank()), false);
  return c.build.ifElse(
      hasZero, {c.x(), c.y(), c.dy()},
      [&](Builder &, llvm::ArrayRef<Expr> in) {
        return Exprs{cumProdGradWithZeros(in[0], in[2], attrs)};
      },
      [&](Builder &, llvm::ArrayRef<Expr> in) {
        return Exprs{scan(Op::CumSum, in[1] * in[2], attrs.get(attr::axis),
                          attrs.get(attr::exclusive), !attrs.get(attr::reverse)) /
                     in[0]};
      });
}

Exprs topKGrad(RuleContext &c) {
  return {c.build.create(
      Op::TensorScatterElements, {c.zeros(), c.y(1), c.dy()},
      {{attr::axis, c.attrs().get(attr::axis)}, {attr::reduction, ScatterMode::Replace}})};
}

} // namespace

Rules reductionRules() {
  return {
      {Op::ReduceSum, unread::all, reduceSumGrad},
      {Op::ReduceMean, unread::all, reduceMeanGrad},
      {Op::ReduceMax, unread::none, reduceExtremumGrad},
      {Op::ReduceMin, unread::none, reduceExtremumGrad},
      {Op::ReduceProd, unread::results, reduceProdGrad},
      {Op::CumSum, unread::all, cumSumGrad},
      {Op::CumProd, unread::none, cumProdGrad},
      {Op::TopK, unread::operands, topKGrad},
      {Op::Argmax, unread::all, {}},
      {Op::Argmin, unread::all, {}},
      {Op::ElemAny, unread::all, {}},
  };
}

} // namespace gradfuse::autodiff
