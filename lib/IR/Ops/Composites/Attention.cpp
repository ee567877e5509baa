// Scaled dot-product attention.
#include "Composites.h"

#include <cmath>

namespace gradfuse::composite {
namespace {

Types inferAttention(const Operation &operation, TypesRef operands) {
  requireFloats(operands);
  requireSameDType(operands);
  const Type &query = operands[0], &key = operands[1], &value = operands[2];
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2 || query.dim(-1) != key.dim(-1) ||
      key.dim(-2) != value.dim(-2))
    fail("the queries {}, keys {} and values {} do not fit each other", toString(query.shape),
         toString(key.shape), toString(value.shape));
  if (const double keep = operation.attrs.getOr(attr::keepProb, 1); !(keep >= 0 && keep <= 1))
    fail("keep_prob must be from 0 to 1, but is {}", keep);
  if (!operation.attrs.has(attr::scale))
    fail("it needs a scale");
  const auto batchOf = [](const Type &type) { return IntsRef(type.shape).drop_back(2); };
  Shape shape = broadcastShapes(broadcastShapes(batchOf(query), batchOf(key)), batchOf(value));
  shape.append({query.dim(-2), key.dim(-2)});
  if (operands.size() > 3 && broadcastShapes(operands[3].shape, shape) != shape)
    fail("the bias {} does not broadcast to the scores {}", toString(operands[3].shape),
         toString(shape));
  shape.back() = value.dim(-1);
  return {Type{query.dtype, shape}};
}

/// Whether each query may see each key.
Expr causalMask(Builder &build, std::int64_t queries, std::int64_t keys) {
  const auto positions = [&](std::int64_t count, const Shape &shape) {
    return build.constant(Literal::ofIntegers(DType::Int32, shape, axisRange(0, count)));
  };
  return lessEqual(positions(keys, {1, keys}), positions(queries, {queries, 1}));
}

Exprs expandAttention(Builder &build, const Attrs &attrs, ExprsRef in) {
  // Scaling first keeps a 16-bit product from overflowing.
  const Expr query = cast(widenHalf(in[0]) * attrs.get(attr::scale), in[0].dtype());
  const Expr scores = widenHalf(matMul(query, in[1], false, true));
  Expr bias = in.size() > 3 ? widenHalf(in[3]) : Expr(), isBlind;
  if (attrs.get(attr::causal))
    bias = where(causalMask(build, scores.dim(-2), scores.dim(-1)),
                 bias ? bias : build.scalar(scores.dtype(), 0), -HUGE_VAL);
  if (in.size() > 3) {
    const Expr best = bias.rank() > 0 ? reduce(Op::ReduceMax, bias, {-1}, true) : bias;
    isBlind = equal(best, -HUGE_VAL);
    bias = where(isBlind, 0, bias);
  }
  Expr weights =
      build.create(Op::Softmax, {bias ? scores + bias : scores}, {{attr::axis, scores.rank() - 1}});
  if (attrs.has(attr::keepProb))
    weights = build.create(Op::Dropout, {weights}, {{attr::keepProb, attrs.get(attr::keepProb)}});
  const Expr mixed = matMul(cast(weights, query.dtype()), in[2]);
  return {isBlind ? where(isBlind, 0, mixed) : mixed};
}

} // namespace

OpRows attentionOps() {
  return {{Op::Attention,
           OpKind::Other,
           {3, 4},
           inferAttention,
           {&attr::scale, &attr::causal, &attr::keepProb},
           expandAttention}};
}

} // namespace gradfuse::composite
