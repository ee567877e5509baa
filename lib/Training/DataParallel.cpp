#include "DataParallel.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Writes.h"

namespace gradfuse::training {

static constexpr const char *placeOfRanks = "data-parallel";

JointLoss::JointLoss(Expr ownLoss, Expr ownTerms) {
  Builder &build = ownLoss.builder();
  build.location = {placeOfRanks};
  Expr part = ownLoss;
  if (ownTerms) {
    terms = unary(Op::AllReduce, unary(Op::TensorMove, ownTerms));
    const Expr hasTerms = notEqual(terms, 0);
    share = ownTerms / where(hasTerms, terms, 1);
    // A mean of nothing may be NaN, which counts only if the whole batch has no terms.
    const Expr counts = notEqual(ownTerms, 0);
    const Expr weighted = where(counts, ownLoss * share, 0);
    part = where(hasTerms, weighted, ownLoss);
  }
  value = unary(Op::AllReduce, part);
  build.location = {};
}

Expr countRanks(Builder &build) {
  build.location = {placeOfRanks};
  const Expr ranks = unary(Op::AllReduce, build.scalar(DType::Float32, 1));
  build.location = {};
  return ranks;
}

Expr sumGradientOverRanks(Expr weight, Expr gradient, Expr isDue) {
  Builder &build = weight.builder();
  build.location = {build.graph().name(weight)};
  const Expr wide = widenHalf(gradient);
  const Expr sum = isDue ? build.create(Op::AllReduce, {wide, isDue}, {{attr::conditional, true}})
                         : unary(Op::AllReduce, wide);
  build.location = {};
  return sum;
}

void shareUpdatedBuffers(Builder &build) {
  build.location = {placeOfRanks};
  for (const auto &[position, value] : finalWrites(build.graph()))
    if (build.graph().parameters()[position].role == Role::Weight)
      build.create(Op::Broadcast, {value});
  build.location = {};
}

} // namespace gradfuse::training
