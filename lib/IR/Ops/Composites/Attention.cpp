// Scaled dot-product attention.
#include "gradfuse/IR/Attention.h"
#include "Composites.h"

#include <cmath>

namespace gradfuse::composite {
namespace {

Types inferAttention(const Operation &operation, TypesRef operands) {
  if (operands.size() > 3 && operands.back().plain() == Type{DType::Int64, {}})
    operands = operands.drop_back();
  if (operands.size() > 4)
    fail("the step must be an int64 scalar, but is {}", toString(operands.back()));
  requireFloats(operands);
  requireSameDType(operands.take_front(3));
  const Type &query = operands[0], &key = operands[1], &value = operands[2];
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2 || query.dim(-1) != key.dim(-1) ||
      key.dim(-2) != value.dim(-2))
    fail("the queries {}, keys {} and values {} do not fit each other", toString(query.shape),
         toString(key.shape), toString(value.shape));
  requireKeepProb(operation.attrs.getOr(attr::keepProb, 1));
  if (!operation.attrs.has(attr::scale))
    fail("it needs a scale");
  const auto batchOf = [](const Type &type) { return IntsRef(type.shape).drop_back(2); };
  Shape shape = broadcastShapes(broadcastShapes(batchOf(query), batchOf(key)), batchOf(value));
  shape.append({query.dim(-2), key.dim(-2)});
  if (operands.size() > 3 && broadcastShapes(operands[3].shape, shape) != shape)
    fail("the bias {} does not broadcast to the scores {}", toString(operands[3].shape),
         toString(shape));
  Type sums{widenHalf(query.dtype), {2}};
  sums.shape.append(shape.begin(), shape.end() - 1);
  shape.back() = value.dim(-1);
  const Type y{query.dtype, shape};
  return operation.attrs.get(attr::keepsSums) ? Types{y, sums} : Types{y};
}

std::size_t countAttentionResults(const Operation &operation, std::size_t /*operands*/) {
  return operation.attrs.get(attr::keepsSums) ? 2 : 1;
}

Types inferAttentionGrad(const Operation &operation, TypesRef operands) {
  const std::size_t first = positionOfQueries(operation.op, operation.attrs);
  if (operands.size() < first + 3 || operands.size() > first + 5)
    fail("it needs {} to {} operands, but has {}", first + 3, first + 5, operands.size());
  const Types forward = inferAttention(operation, operands.drop_front(first));
  for (std::size_t index = 1; index < first; ++index)
    if (operands[index].plain() != forward[index - 1])
      fail("operand {} must be {}, but is {}", index, toString(forward[index - 1]),
           toString(operands[index]));
  const Type &y = forward.front();
  requireSameDType({operands[0], y});
  requireShape(operands[0], y.shape, "the gradient");
  Types results;
  for (const Type &operand : operands.slice(first, 3)) {
    Shape shape(y.shape.begin(), y.shape.end() - 2);
    shape.append({operand.dim(-2), operand.dim(-1)});
    results.push_back({y.dtype, shape});
  }
  return results;
}

/// Whether each query may see each key.
Expr causalMask(Builder &build, std::int64_t queries, std::int64_t keys) {
  const auto positions = [&](std::int64_t count, const Shape &shape) {
    return build.constant(Literal::ofIntegers(DType::Int32, shape, axisRange(0, count)));
  };
  return lessEqual(positions(keys, {1, keys}), positions(queries, {queries, 1}));
}

/// The steps from Attention's operands to the weights of the values.
class AttentionWeights {
public:
  AttentionWeights(const Attrs &attrs, ExprsRef in)
      : build_(in[0].builder()), attrs_(attrs), dtype_(in[0].dtype()) {
    const Expr scores = widenHalf(matMul(scaledQueries(in[0]), forScores(in[1]), false, true));
    const bool hasBias = in.size() > 3 && isFloat(in[3].dtype());
    Expr bias = hasBias ? cast(in[3], scores.dtype()) : Expr();
    if (attrs.get(attr::causal))
      bias = where(causalMask(build_, scores.dim(-2), scores.dim(-1)),
                   bias ? bias : build_.scalar(scores.dtype(), 0), -HUGE_VAL);
    if (hasBias) {
      const Expr best = bias.rank() > 0 ? reduce(Op::ReduceMax, bias, {-1}, true) : bias;
      isBlind_ = equal(best, -HUGE_VAL);
      bias = where(isBlind_, 0, bias);
    }
    const Expr logits = logits_ = bias ? scores + bias : scores;
    weights = build_.create(Op::Softmax, {logits}, {{attr::axis, logits.rank() - 1}});
    if (!isFloat(in.back().dtype()))
      step_ = in.back();
    allHeads_ =
        broadcastShapes(IntsRef(logits.shape()).drop_back(2), IntsRef(in[2].shape()).drop_back(2));
    allHeads_.append({logits.dim(-2), logits.dim(-1)});
  }

  /// Applies the one mask of this Attention. Without a step it is left to the bprop stage.
  Expr dropped(Expr x) const {
    if (!attrs_.has(attr::keepProb))
      return x;
    const Attrs draw = attrs_.without(attr::scale).without(attr::causal).without(attr::keepsSums);
    x = broadcastTo(x, allHeads_);
    return step_ ? opInfo(Op::Dropout).expand(build_, draw, {x, step_})[0]
                 : build_.create(Op::Dropout, {x}, draw);
  }

  Expr sums() const {
    const Expr all = unsqueeze(broadcastTo(logits_, allHeads_), 0);
    const Expr shift = reduce(Op::ReduceMax, all, {-1}, true);
    const Expr logarithm = log(reduceSum(exp(all - shift), {-1}, false));
    return concat({reshape(shift, logarithm.shape()), logarithm}, 0);
  }

  Expr factor() const { return cast(dropped(weights), dtype_); }
  Expr zeroIfBlind(Expr rows) const { return isBlind_ ? where(isBlind_, 0, rows) : rows; }
  /// The 8 bits of a bfloat16 are too few for a score.
  Expr forScores(Expr x) const { return dtype_ == DType::BFloat16 ? widenHalf(x) : x; }

  Expr weights;

private:
  /// Scaling first keeps a float16 product from overflowing.
  Expr scaledQueries(Expr queries) const {
    return cast(widenHalf(queries) * attrs_.get(attr::scale), forScores(queries).dtype());
  }

  Builder &build_;
  const Attrs &attrs_;
  DType dtype_;
  Expr logits_, isBlind_, step_;
  Shape allHeads_;
};

Exprs expandAttention(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const AttentionWeights attention(attrs, in);
  const Expr y = attention.zeroIfBlind(matMul(attention.factor(), in[2]));
  return attrs.get(attr::keepsSums) ? Exprs{y, attention.sums()} : Exprs{y};
}

Exprs expandAttentionGrad(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  Exprs gradients = attentionGradients(attrs, in);
  gradients.pop_back();
  return gradients;
}

} // namespace

OpRows attentionOps() {
  const std::array<const AttrSpec *, 8> attrs{&attr::scale, &attr::causal, &attr::keepProb,
                                              &attr::seed,  &attr::stream, &attr::keepsSums};
  return {{Op::Attention,
           OpKind::Other,
           {3, 5},
           inferAttention,
           attrs,
           expandAttention,
           1,
           countAttentionResults},
          {Op::AttentionGrad,
           OpKind::Other,
           {4, 8},
           inferAttentionGrad,
           attrs,
           expandAttentionGrad,
           3}};
}

} // namespace gradfuse::composite

namespace gradfuse {

Exprs attentionGradients(const Attrs &attrs, llvm::ArrayRef<Expr> operands) {
  const llvm::ArrayRef<Expr> in = operands.drop_front(positionOfQueries(Op::AttentionGrad, attrs));
  const composite::AttentionWeights attention(attrs, in);
  const Expr dy = attention.zeroIfBlind(operands[0]);
  const Expr dweights = attention.dropped(
      widenHalf(matMul(attention.forScores(dy), attention.forScores(in[2]), false, true)));
  const Expr dscores = dy.builder().create(
      Op::SoftmaxGrad, {broadcastTo(attention.weights, dweights.shape()), dweights},
      {{attr::axis, dweights.rank() - 1}});
  const Expr dproducts = cast(dscores * attrs.get(attr::scale), dy.dtype());
  return {matMul(dproducts, in[1]), matMul(dproducts, in[0], true, false),
          matMul(attention.factor(), dy, true, false), dscores};
}

} // namespace gradfuse
