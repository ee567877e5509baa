#include "Accumulation.h"

#include "DataParallel.h"
#include "Optimizer.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/Training/Training.h"

#include <cmath>

namespace gradfuse::training {

Accumulation::Accumulation(Interface &interface, std::int64_t steps, Expr terms,
                           bool isDataParallel)
    : interface_(interface), steps_(steps) {
  Builder &build = interface.builder();
  if (isDataParallel)
    ranks_ = countRanks(build);
  build.location = {"accumulate"};
  const Expr done = addScalar(cycleStepName, DType::Float32);
  isFirst_ = equal(done, 0);
  const Expr next = done + 1;
  // A checkpoint may come from a longer cycle.
  isLast_ = greaterEqual(next, static_cast<double>(steps));
  build.create(Op::Assign, {done, where(isLast_, 0, next)});
  if (terms) {
    const Expr stored = addScalar("accumulate.terms", terms.dtype());
    const Expr earlier = where(isFirst_, 0, stored);
    const Expr total = earlier + terms;
    build.create(Op::Assign, {stored, total});
    partHasTerms_ = notEqual(terms, 0);
    cycleHasTerms_ = notEqual(total, 0);
    const Expr divisor = where(cycleHasTerms_, total, 1);
    share_ = terms / divisor;
    earlierShare_ = earlier / divisor;
  }
  build.location = {};
}

Expr Accumulation::addScalar(std::string_view name, DType dtype) {
  return interface_.addParameter(std::string(name), {dtype, {}}, {.role = Role::State});
}

/// Both terms are selected, since a factor of zero would let NaN through: that of a cycle which
/// overflowed, or of a mean over nothing.
Expr Accumulation::add(Expr state, Expr value, double scale, Expr factor) {
  const DType dtype = state.dtype();
  Expr earlier = where(isFirst_, 0, state), part = cast(value, dtype);
  if (factor)
    part = part * cast(factor, dtype);
  if (share_) {
    earlier = earlier * cast(earlierShare_, dtype);
    part = part * (cast(share_, dtype) / scale);
    part = where(partHasTerms_, part, 0);
  } else {
    part = part / scale;
  }
  return interface_.builder().create(Op::Assign, {state, earlier + part});
}

Expr Accumulation::addLoss(Expr loss) {
  Builder &build = interface_.builder();
  build.location = {"accumulate"};
  Expr sofar = add(addScalar("accumulate.loss", loss.dtype()), loss, 1);
  // A whole cycle without terms has the large batch's loss, which is NaN.
  if (share_)
    sofar = where(logicalAnd(isLast_, logicalNot(cycleHasTerms_)), NAN, sofar);
  build.location = {};
  return sofar;
}

Expr Accumulation::addGradient(Expr weight, Expr gradient, double scale) {
  Builder &build = interface_.builder();
  build.location = {build.graph().name(weight)};
  const Type type{widenHalf(weight.dtype()), weight.shape()};
  // The state's mean over the ranks is what counts, so one checkpoint suits any number of them.
  Expr sofar = add(addStateOf(interface_, weight, "grad", type), gradient, scale, ranks_);
  if (ranks_)
    sofar = sumGradientOverRanks(weight, sofar / cast(ranks_, type.dtype), isLast_);
  build.location = {};
  return sofar;
}

} // namespace gradfuse::training
