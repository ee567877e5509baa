// The optimizer ops, whose operands gradfuse/IR/Optimizers.h lists.
#include "gradfuse/IR/Optimizers.h"
#include "Composites.h"

namespace gradfuse::composite {
namespace {

template <const UpdatePositions &At>
Types inferUpdate(const Operation &operation, TypesRef operands) {
  requireFloats(operands);
  if (operation.attrs.get(attr::skipOverflow) && operands.size() == At.scale)
    fail("skip_overflow needs the scale operand");
  Types results;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (index < At.written) {
      requireShape(operands[index], operands[0].shape, "the state");
      results.push_back(operands[index].plain());
    } else if (index == At.gradient) {
      requireShape(operands[index], operands[0].shape, "the gradient");
    } else if (operands[index].elements() != 1) {
      fail("operand {} must be a scalar, but is {}", index, toString(operands[index]));
    }
  }
  return results;
}

/// The operands of one update, in the type that it is computed in.
class UpdateOperands {
public:
  UpdateOperands(const UpdatePositions &positions, const Attrs &attrs, ExprsRef operands)
      : positions_(positions), attrs_(attrs), operands_(operands), weight_(widenHalf(operands[0])),
        proceeds_(attrs.get(attr::skipOverflow) ? greater(scalar(positions.scale), 0) : Expr()) {}

  Expr weight() const { return weight_; }
  Expr tensor(std::size_t index) const { return cast(operands_[index], weight_.dtype()); }
  Expr scalar(std::size_t index) const { return reshape(tensor(index), {}); }

  Expr gradient() const {
    const Expr given = tensor(positions_.gradient);
    return operands_.size() > positions_.scale ? given * scalar(positions_.scale) : given;
  }

  Expr plusDecay(Expr value) const {
    const double decay = attrs_.getOr(attr::weightDecay, 0);
    return decay == 0 ? value : value + weight_ * decay;
  }

  /// The value that an overwritten operand takes: `value`, or its own in a step that is skipped.
  /// The new weight reads the state in this form, so that it never needs the old state as well.
  Expr next(std::size_t index, Expr value) const {
    return proceeds_ ? where(proceeds_, value, tensor(index)) : value;
  }

  /// Takes the new weight, and the new state from next().
  Exprs store(Expr weight, ExprsRef state = {}) const {
    Exprs results{assign(operands_[0], next(0, weight))};
    for (const Expr value : state)
      results.push_back(assign(operands_[results.size()], value));
    return results;
  }

private:
  const UpdatePositions &positions_;
  const Attrs &attrs_;
  ExprsRef operands_;
  Expr weight_, proceeds_;
};

Exprs expandDescent(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const UpdateOperands update(descentPositions, attrs, in);
  return update.store(update.weight() - update.plusDecay(update.gradient()) * update.scalar(1));
}

Exprs expandMomentum(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const UpdateOperands update(momentumPositions, attrs, in);
  const Expr accum =
      update.next(1, update.tensor(1) * update.scalar(4) + update.plusDecay(update.gradient()));
  return update.store(update.weight() - accum * update.scalar(2), {accum});
}

/// The new moments, and the direction that they give once their bias is corrected.
struct AdamStep {
  AdamStep(const UpdateOperands &update, Expr gradient) : rate(update.scalar(5)) {
    const Expr beta1Power = update.scalar(3), beta2Power = update.scalar(4);
    const Expr beta1 = update.scalar(6), beta2 = update.scalar(7), epsilon = update.scalar(8);
    m = update.next(1, update.tensor(1) * beta1 + gradient * (1 - beta1));
    v = update.next(2, update.tensor(2) * beta2 + gradient * (gradient * (1 - beta2)));
    direction = m / (1 - beta1Power) / (sqrt(v / (1 - beta2Power)) + epsilon);
  }

  Expr rate, m, v, direction;
};

Exprs expandAdam(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const UpdateOperands update(adamPositions, attrs, in);
  const AdamStep step(update, update.plusDecay(update.gradient()));
  return update.store(update.weight() - step.direction * step.rate, {step.m, step.v});
}

Exprs expandAdamW(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const UpdateOperands update(adamPositions, attrs, in);
  const AdamStep step(update, update.gradient());
  const Expr direction = update.plusDecay(step.direction);
  return update.store(update.weight() - direction * step.rate, {step.m, step.v});
}

Exprs expandLamb(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const UpdateOperands update(adamPositions, attrs, in);
  const AdamStep step(update, update.gradient());
  const Expr direction = update.plusDecay(step.direction);
  const auto norm = [](Expr x) { return sqrt(reduceSum(x * x, axisRange(0, x.rank()), false)); };
  const Expr weightNorm = norm(update.weight()), directionNorm = norm(direction);
  // A ratio of zero would keep a weight of zeros, such as a fresh bias, where it is for ever.
  const Expr trust =
      where(greater(minimum(weightNorm, directionNorm), 0), weightNorm / directionNorm, 1);
  return update.store(update.weight() - direction * (trust * step.rate), {step.m, step.v});
}

Types inferScatterAdd(const Operation & /*operation*/, TypesRef operands) {
  const Type &weight = operands[0];
  requireInteger(operands[1]);
  requireRank(operands[1], 1, "the indices");
  requireSameDType({weight, operands[2]});
  if (weight.rank() == 0)
    fail("the weight must have rows, but is a scalar");
  Shape rows = weight.shape;
  rows[0] = operands[1].dim(0);
  requireShape(operands[2], rows, "the rows");
  return {weight.plain()};
}

Exprs expandScatterAdd(Builder &build, const Attrs & /*attrs*/, ExprsRef in) {
  return {assign(in[0], build.create(Op::TensorScatterAdd, {in[0], unsqueeze(in[1], 1), in[2]}))};
}

template <const UpdatePositions &At> OpInfo optimizerRow(Op op, Expansion expand) {
  return {.op = op,
          .kind = OpKind::Other,
          .operands = {At.scale, At.scale + 1},
          .infer = inferUpdate<At>,
          .attrs = {&attr::weightDecay, &attr::skipOverflow},
          .expand = expand,
          .results = At.written,
          .refs = leadingRefs<At.written>};
}

} // namespace

OpRows optimizerOps() {
  return {
      optimizerRow<descentPositions>(Op::ApplyGradientDescent, expandDescent),
      optimizerRow<momentumPositions>(Op::ApplyMomentum, expandMomentum),
      optimizerRow<adamPositions>(Op::Adam, expandAdam),
      optimizerRow<adamPositions>(Op::AdamWeightDecay, expandAdamW),
      optimizerRow<adamPositions>(Op::Lamb, expandLamb),
      {.op = Op::ScatterAdd,
       .kind = OpKind::Other,
       .operands = 3,
       .infer = inferScatterAdd,
       .expand = expandScatterAdd,
       .refs = leadingRefs<1>},
  };
}

} // namespace gradfuse::composite
