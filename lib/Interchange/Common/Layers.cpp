#include "Common/Layers.h"

#include "Common/Sliding.h"

namespace gradfuse::importing {

Expr exponentialLinear(Expr x, double alpha, double width) {
  const Expr isPositive = greater(x, 0);
  const Expr negative = where(isPositive, 0, x);
  return where(isPositive, x, unary(Op::Expm1, width == 1 ? negative : negative / width) * alpha);
}

Expr scaledExponentialLinear(Expr x) {
  return exponentialLinear(x, 1.6732632423543772) * 1.0507009873554805;
}

Expr hardSigmoid(Expr x, double alpha, double beta) {
  const Expr line = x * alpha + beta;
  return where(lessEqual(line, 0), 0, where(greaterEqual(line, 1), 1, line));
}

Expr hardSigmoid(Expr x) { return hardSigmoid(x, 1.0 / 6, 0.5); }
Expr hardSwish(Expr x) { return x * hardSigmoid(x); }
Expr silu(Expr x) { return x * sigmoid(x); }
Expr mish(Expr x) { return x * tanh(unary(Op::Softplus, x)); }

Expr parametricRelu(Expr x, Expr slopes) {
  return where(greater(x, 0), x,
               x * (x.rank() < 2 ? reshape(slopes, {}) : alongAxis(slopes, 1, x.rank())));
}

Expr scaledSoftplus(Expr x, double beta, double threshold) {
  return where(greater(x * beta, threshold), x, unary(Op::Softplus, x * beta) / beta);
}

Expr shrink(Expr x, double limit, bool isSoft) {
  return where(lessEqual(abs(x), limit), 0, isSoft ? x - unary(Op::Sign, x) * limit : x);
}

Expr layerNorm(Expr x, std::int64_t axis, double epsilon, Expr gamma, Expr beta) {
  const Shape shape(x.shape().begin() + axis, x.shape().end());
  const auto operand = [&](Expr given, double neutral) {
    return given ? broadcastTo(cast(given, x.dtype()), shape)
                 : x.builder().splat(x.dtype(), shape, neutral);
  };
  return x.builder().create(Op::LayerNorm, {x, operand(gamma, 1), operand(beta, 0)},
                            {{attr::axis, axis}, {attr::epsilon, epsilon}});
}

Expr maxPool(Expr x, const Attrs &attrs) {
  const Op op = x.rank() == 5 ? Op::MaxPool3D : Op::MaxPool;
  return lowerLike(x.builder().create(op, {raiseLine(x)}, attrs), x);
}

Expr averagePool(Expr x, const Attrs &attrs) {
  const Op op = x.rank() == 5 ? Op::AvgPool3D : Op::AvgPool;
  return lowerLike(x.builder().create(op, {raiseLine(x)}, attrs), x);
}

Expr dividedPool(Expr x, const Attrs &attrs, std::int64_t divisor) {
  if (divisor == 0)
    return averagePool(x, attrs);
  if (attrs.get(attr::ceilMode))
    fail("divisor_override with ceil_mode is not supported; use one of them");
  return averagePool(x, attrs.with({attr::countIncludePad, true})) *
         (1.0 * elementCount(attrs.get(attr::kernelSize)) / divisor);
}

Exprs dropOut(Expr x, double keep, std::int64_t sharedFrom) {
  if (!(keep >= 0 && keep <= 1))
    fail("the probability is {}, but must be from 0 to 1", keep);
  Builder &build = x.builder();
  if (keep == 0 || keep == 1)
    return {x * keep, build.splat(DType::Bool, x.shape(), keep)};
  const Operation dropout{Op::Dropout, {{attr::keepProb, keep}}};
  if (sharedFrom >= x.rank())
    return build.createAll(dropout, {x});
  Shape shape = x.shape();
  std::fill(shape.begin() + sharedFrom, shape.end(), 1);
  const Exprs factors = build.createAll(dropout, {build.splat(x.dtype(), shape, 1)});
  return {x * factors[0], broadcastTo(factors[1], x.shape())};
}

Expr embedWithPadding(Expr table, Expr indices, std::int64_t paddingRow) {
  const Expr rows = gather(table, indices, 0);
  const Expr isPadding = equal(indices, static_cast<double>(wrapIndex(paddingRow, table.dim(0))));
  return where(unsqueeze(isPadding, -1), unary(Op::StopGradient, rows), rows);
}

Expr sharedAmongHeads(Expr x, std::int64_t heads) {
  const std::int64_t own = x.dim(-3), axis = x.rank() - 3;
  if (own == heads)
    return x;
  if (own == 0 || heads % own != 0)
    fail("{} query heads cannot share {} heads of keys or values", heads, own);
  Shape repeated = x.shape(), result = x.shape();
  repeated.insert(repeated.begin() + axis + 1, heads / own);
  result[axis] = heads;
  return reshape(broadcastTo(unsqueeze(x, axis + 1), repeated), result);
}

} // namespace gradfuse::importing
