#include "gradfuse/Transforms/Transforms.h"

#include "Match.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numbers>

namespace gradfuse {

namespace {

/// Whether x is that constant, as near as its type can hold it.
bool isNumber(Expr x, double number) {
  const std::optional<double> value = uniformValue(x);
  const double tolerance = x.dtype() == DType::Float64 ? 1e-15 : isHalf(x.dtype()) ? 4e-3 : 2e-7;
  return value && std::abs(*value - number) <= tolerance * number;
}

Expr besideNumber(Expr x, Op op, double number) {
  return otherOperand(x, op, [&](Expr operand) { return isNumber(operand, number); });
}

bool isPowerOf(Expr power, Expr x, int exponent) {
  if (!power || exponent == 1)
    return sameValue(power, x);
  if (const Exprs pair = operandsOf(power, Op::Pow); !pair.empty())
    return sameValue(pair[0], x) && isNumber(pair[1], exponent);
  if (exponent == 2 && sameValue(firstOperand(power, Op::Square), x))
    return true;
  return isPowerOf(besideValue(power, Op::Mul, x), x, exponent - 1);
}

/// erf(x / sqrt(2))
bool isErfCurve(Expr curve, Expr x) {
  const Expr scaled = firstOperand(curve, Op::Erf);
  const Exprs quotient = scaled ? operandsOf(scaled, Op::RealDiv) : Exprs();
  if (!quotient.empty())
    return sameValue(quotient[0], x) && isNumber(quotient[1], std::numbers::sqrt2);
  return sameValue(besideNumber(scaled, Op::Mul, std::numbers::sqrt2 / 2), x);
}

/// tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))
bool isTanhCurve(Expr curve, Expr x) {
  const Expr sum = besideNumber(firstOperand(curve, Op::Tanh), Op::Mul,
                                std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return isPowerOf(besideNumber(besideValue(sum, Op::Add, x), Op::Mul, 0.044715), x, 3);
}

/// 0.5 * x * (1 + curve), with the three factors in any order.
Expr matchGelu(llvm::ArrayRef<Expr> product) {
  for (const std::size_t outer : {0, 1}) {
    Exprs factors = operandsOf(product[1 - outer], Op::Mul);
    factors.push_back(product[outer]);
    llvm::erase_if(factors, [](Expr factor) { return isNumber(factor, 0.5); });
    if (factors.size() != 2 || operandsOf(product[1 - outer], Op::Mul).empty())
      continue;
    for (const std::size_t side : {0, 1}) {
      const Expr x = factors[side];
      const Expr curve = besideNumber(factors[1 - side], Op::Add, 1);
      if (isErfCurve(curve, x) || isTanhCurve(curve, x))
        return x.builder().create(Op::GeLU, {x}, {{attr::approximate, !isErfCurve(curve, x)}});
    }
  }
  return {};
}

/// What x is the mean of, over the last axis, which it keeps.
Expr rowMeanSource(Expr x) {
  const Expr source = firstOperand(x, Op::ReduceMean);
  if (!source)
    return {};
  const Attrs &attrs = attrsOfProducer(x);
  return attrs.get(attr::keepDims) && attrs.get(attr::axes) == Ints{source.rank() - 1} ? source
                                                                                       : Expr();
}

/// (x - mean) / sqrt(variance + epsilon) * gamma + beta
Expr matchLayerNorm(Expr scaled, Expr beta) {
  const auto isRow = [&](Expr x) {
    return scaled.rank() > 1 && x.shape() == Shape{scaled.dim(-1)};
  };
  const Expr normalized = otherOperand(scaled, Op::Mul, isRow);
  const Exprs quotient = normalized ? operandsOf(normalized, Op::RealDiv) : Exprs();
  if (quotient.empty() || !isRow(beta))
    return {};
  const Expr centered = quotient[0];
  const Exprs difference = operandsOf(centered, Op::Sub);
  const Expr radicand = firstOperand(quotient[1], Op::Sqrt);
  const Expr variance = otherOperand(radicand, Op::Add, uniformValue);
  if (difference.empty() || !sameValue(rowMeanSource(difference[1]), difference[0]) ||
      !isPowerOf(rowMeanSource(variance), centered, 2) || difference[0].shape() != scaled.shape())
    return {};
  const double epsilon = *uniformValue(besideValue(radicand, Op::Add, variance));
  return scaled.builder().create(Op::LayerNorm,
                                 {difference[0], besideValue(scaled, Op::Mul, normalized), beta},
                                 {{attr::axis, scaled.rank() - 1}, {attr::epsilon, epsilon}});
}

/// Exporters spell attention's Softmax as where(the row is fully masked, 0, softmax(x)). That row's
/// Softmax is NaN, and so would its gradient be.
Expr matchMaskedSoftmax(Expr condition, Expr filler, Expr weights) {
  const Expr x = firstOperand(weights, Op::Softmax);
  if (!x || uniformValue(filler) != 0.0)
    return {};
  const Attrs &attrs = attrsOfProducer(weights);
  const std::int64_t axis = attrs.get(attr::axis), fromEnd = axis - x.rank();
  const auto isFullyMasked = [&](Expr terms) {
    return equal(reduce(Op::ReduceMax, terms, {fromEnd}, true), -HUGE_VAL);
  };
  const auto zeroed = [&](Expr safe) {
    return where(condition, 0, x.builder().create(Op::Softmax, {safe}, attrs));
  };
  if (sameValue(firstOperand(condition, Op::IsNan), weights)) {
    // A product is finite, so the mask that is added to it decides. It is smaller, and layers share
    // it.
    const Expr mask = otherOperand(x, Op::Add, [](Expr term) {
      return !operandsOf(beforeReshape(term), Op::BatchMatMul).empty();
    });
    const bool asksMask = mask && mask.rank() >= -fromEnd;
    condition = isFullyMasked(asksMask ? mask : x);
    if (asksMask)
      return zeroed(besideValue(x, Op::Add, mask) + where(condition, 0, mask));
  }
  const Exprs guard = operandsOf(x, Op::Select);
  const bool isOfRows = condition.rank() < -fromEnd || condition.dim(fromEnd) == 1;
  if (!isOfRows || broadcastShapes(condition.shape(), x.shape()) != x.shape() ||
      (!guard.empty() && sameValue(guard[0], condition)))
    return {};
  return zeroed(where(condition, 0, x));
}

Exprs recognizeAt(Builder & /*build*/, const Node &node, llvm::ArrayRef<Expr> in,
                  llvm::ArrayRef<Type> results) {
  if (!isFloat(results[0].dtype))
    return {};
  Expr found = stableForm(node.op, in);
  if (node.op == Op::Mul)
    found = matchGelu(in);
  if (node.op == Op::Select && !found)
    found = matchMaskedSoftmax(in[0], in[1], in[2]);
  for (std::size_t side = 0; node.op == Op::Add && side < 2 && !found; ++side)
    found = matchLayerNorm(in[side], in[1 - side]);
  return found ? Exprs{broadcastTo(found, results[0].shape)} : Exprs();
}

} // namespace

void recognizeComposites(Graph &graph) { applyPeephole(graph, recognizeAt); }

} // namespace gradfuse
