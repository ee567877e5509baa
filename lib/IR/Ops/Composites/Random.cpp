// The ops that draw random numbers. All their bits come from DropoutGenMask.
#include "Composites.h"

#include <cmath>

namespace gradfuse::composite {
namespace {

/// `step` holds the step operand, or nothing.
void requireStep(TypesRef step) {
  if (!step.empty() && step[0].plain() != Type{DType::Int64, {}})
    fail("the step must be an int64 scalar, but is {}", toString(step[0]));
}

Expr drawMask(Builder &build, const Attrs &attrs, ExprsRef step, const Shape &shape, double keep) {
  return build.create(Op::DropoutGenMask, {step.empty() ? build.scalar(DType::Int64, 0) : step[0]},
                      {{attr::shape, shape},
                       {attr::keepProb, keep},
                       {attr::seed, attrs.getOr(attr::seed, 0)},
                       {attr::stream, attrs.getOr(attr::stream, 0)}});
}

Types inferDropout(const Operation &operation, TypesRef operands) {
  requireFloat(operands[0]);
  requireKeepProb(operation.attrs.get(attr::keepProb));
  requireStep(operands.drop_front());
  return {operands[0].plain(), operands[0].plain().with(DType::Bool)};
}

Exprs expandDropout(Builder &build, const Attrs &attrs, ExprsRef in) {
  const double keep = attrs.get(attr::keepProb);
  const Expr mask = drawMask(build, attrs, in.drop_front(), in[0].shape(), keep);
  const Expr kept = cast(widenHalf(in[0]) * (keep > 0 ? 1 / keep : 0), in[0].dtype());
  return {where(mask, kept, 0), mask};
}

Types inferRandomUniform(const Operation &operation, TypesRef operands) {
  requireStep(operands);
  return {Type{DType::Float32, operation.attrs.get(attr::shape)}};
}

/// A fair coin for each bit of a float32's significand.
Exprs expandRandomUniform(Builder &build, const Attrs &attrs, ExprsRef in) {
  constexpr std::int64_t bits = 24;
  const Shape &shape = attrs.get(attr::shape);
  std::vector<double> worth;
  for (int bit = 1; bit <= bits; ++bit)
    worth.push_back(std::ldexp(1, -bit));
  const Expr coins =
      cast(drawMask(build, attrs, in, {elementCount(shape), bits}, 0.5), DType::Float32);
  const Expr terms = coins * build.constant(Literal::ofDoubles(DType::Float32, {bits}, worth));
  return {reshape(reduceSum(terms, {1}, false), shape)};
}

} // namespace

OpRows randomOps() {
  return {{Op::Dropout,
           OpKind::Other,
           {1, 2},
           inferDropout,
           {&attr::keepProb, &attr::seed, &attr::stream},
           expandDropout,
           2},
          {Op::RandomUniform,
           OpKind::Other,
           {0, 1},
           inferRandomUniform,
           {&attr::shape, &attr::seed, &attr::stream},
           expandRandomUniform}};
}

} // namespace gradfuse::composite
