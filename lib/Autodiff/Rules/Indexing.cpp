// Rules of gathers and scatters, each of which is the other's adjoint.
#include "Rule.h"

#include "gradfuse/Support/Error.h"

#include <algorithm>

namespace gradfuse::autodiff {
namespace {

/// The permutation that brings `count` axes, from `first` on, to the front.
Ints toFront(std::int64_t rank, std::int64_t first, std::int64_t count) {
  Ints order = axisRange(0, rank);
  std::rotate(order.begin(), order.begin() + first, order.begin() + first + count);
  return order;
}

Exprs gatherGrad(RuleContext &c) {
  const std::int64_t axis = c.attrs().get(attr::axis);
  const Expr rows = transpose(c.dy(), toFront(c.dy().rank(), axis, c.type(1).rank()));
  const Expr sums = c.build.create(Op::UnsortedSegmentSum, {rows, c.x(1)},
                                   {{attr::numSegments, c.shape()[axis]}});
  return {transpose(sums, inversePermutation(toFront(c.type().rank(), axis, 1))), noGrad};
}

Exprs segmentSumGrad(RuleContext &c) { return {gather(c.dy(), c.x(1), 0), noGrad}; }

/// Reads and writes the elements that operand 1 names along the op's axis.
class ElementAccess {
public:
  explicit ElementAccess(const RuleContext &c)
      : indices_(c.x(1)), axis_(c.attrs().get(attr::axis)) {}

  Expr read(Expr from) const {
    return from.builder().create(Op::GatherD, {from, indices_}, {{attr::axis, axis_}});
  }
  Expr write(Expr into, Expr updates, ScatterMode mode) const {
    return into.builder().create(Op::TensorScatterElements, {into, indices_, updates},
                                 {{attr::axis, axis_}, {attr::reduction, mode}});
  }

private:
  Expr indices_;
  std::int64_t axis_;
};

Exprs gatherElementsGrad(RuleContext &c) {
  return {ElementAccess(c).write(c.zeros(), c.dy(), ScatterMode::Add), noGrad};
}

/// An update's gradient is the product of the other factors, so zeros stay out of the division.
Exprs scatterProductGrad(RuleContext &c, const ElementAccess &at) {
  const Expr updates = c.x(2);
  const Expr isZero = equal(updates, 0), zeroCount = cast(isZero, updates.dtype());
  const Expr nonZero = where(isZero, 1, updates);
  const Expr otherZeros = at.read(at.write(c.zeros(), zeroCount, ScatterMode::Add)) - zeroCount;
  const Expr others = at.read(at.write(c.dy() * c.x(), nonZero, ScatterMode::Mul)) / nonZero;
  // A single other zero stays a factor, because the second derivative by it is not zero.
  const Expr zeroFactors = where(isZero, updates, 0);
  const Expr otherZero = at.read(at.write(c.zeros(), zeroFactors, ScatterMode::Add)) - zeroFactors;
  return {at.write(c.dy(), updates, ScatterMode::Mul), noGrad,
          where(greater(otherZeros, 1), 0, others * where(equal(otherZeros, 1), otherZero, 1))};
}

/// Ties share evenly, the old element among them, as in torch.scatter_reduce.
Exprs scatterExtremumGrad(RuleContext &c, const ElementAccess &at) {
  const DType dtype = c.type().dtype;
  const Expr oldWins = equal(c.x(), c.y()), updateWins = equal(c.x(2), at.read(c.y()));
  const Expr share =
      c.dy() / at.write(cast(oldWins, dtype), cast(updateWins, dtype), ScatterMode::Add);
  return {where(oldWins, share, 0), noGrad, where(updateWins, at.read(share), 0)};
}

Exprs scatterElementsGrad(RuleContext &c) {
  const ElementAccess at(c);
  switch (c.attrs().getOr(attr::reduction, ScatterMode::Replace)) {
  case ScatterMode::Replace:
    return {at.write(c.dy(), c.zeros(2), ScatterMode::Replace), noGrad, at.read(c.dy())};
  case ScatterMode::Add:
    return {c.dy(), noGrad, at.read(c.dy())};
  case ScatterMode::Mul:
    return scatterProductGrad(c, at);
  case ScatterMode::Max:
  case ScatterMode::Min:
    return scatterExtremumGrad(c, at);
  }
  failInternal("unknown scatter mode");
}

Exprs gatherNdGrad(RuleContext &c) {
  return {c.build.create(Op::TensorScatterAdd, {c.zeros(), c.x(1), c.dy()}), noGrad};
}

Exprs scatterAddGrad(RuleContext &c) {
  return {c.dy(), noGrad, c.build.create(Op::GatherNd, {c.dy(), c.x(1)})};
}

Exprs scatterUpdateGrad(RuleContext &c) {
  return {c.build.create(Op::TensorScatterUpdate, {c.dy(), c.x(1), c.zeros(2)}), noGrad,
          c.build.create(Op::GatherNd, {c.dy(), c.x(1)})};
}

Exprs oneHotGrad(RuleContext &c) {
  const DType dtype = c.type(1).dtype;
  const Expr hot = greater(
      c.build.create(Op::OneHot, {c.x(0), c.build.scalar(dtype, 1), c.build.scalar(dtype, 0)},
                     c.attrs()),
      0);
  return {noGrad, where(hot, c.dy(), 0), where(hot, 0, c.dy())};
}

} // namespace

Rules indexingRules() {
  constexpr unsigned allButIndices = unread::all & ~unread::x1;
  return {
      {Op::Gather, allButIndices, gatherGrad},
      {Op::UnsortedSegmentSum, allButIndices, segmentSumGrad},
      {Op::GatherD, allButIndices, gatherElementsGrad},
      {Op::TensorScatterElements, unread::none, scatterElementsGrad},
      {Op::GatherNd, allButIndices, gatherNdGrad},
      {Op::TensorScatterAdd, allButIndices, scatterAddGrad},
      {Op::TensorScatterUpdate, allButIndices, scatterUpdateGrad},
      {Op::OneHot, unread::all & ~unread::x0, oneHotGrad},
  };
}

} // namespace gradfuse::autodiff
