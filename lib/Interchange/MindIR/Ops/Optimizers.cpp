// Ops that overwrite weights. The optimizers have MindSpore's formulas: one of the IR's own serves
// where it computes the same, and the others are arithmetic and Assign.
#include "gradfuse/IR/Optimizers.h"
#include "MindIR/Importers.h"

namespace gradfuse::mindir {
namespace {

/// One op's update of the variables among its inputs. Mostly, the first is the weight.
class VariableUpdate {
public:
  explicit VariableUpdate(const Call &call, std::size_t weightAt = 0)
      : call_(call), dtype_(widenHalf(call.tensor(weightAt)).dtype()) {}

  /// An input, in the type that the update is computed in.
  Expr operator[](std::size_t index) const { return call_.tensor(index, dtype_); }
  Expr scalar(std::size_t index) const { return reshape((*this)[index], {}); }

  /// Returns `value` as it was given.
  Expr store(std::size_t index, Expr value) const {
    const Variable variable = call_.variable(index);
    const Type &type = variable.parameter.type();
    const Expr fitted = value.type().elements() == type.elements() ? reshape(value, type.shape)
                                                                   : broadcastTo(value, type.shape);
    call_.block().write(variable, cast(fitted, type.dtype));
    return value;
  }

  /// Moves the running average in input `index` towards `sample`.
  Expr average(std::size_t index, Expr sample, Expr decay) const {
    return store(index, (*this)[index] * decay + sample * (1 - decay));
  }

  /// Subtracts from the weight, and gives the op's result: its first `count` inputs as they are
  /// now, which is no tuple if that is one.
  Value descend(Expr step, std::size_t count) const {
    store(0, (*this)[0] - step);
    return result(count);
  }

  Value result(std::size_t count) const {
    Exprs tensors;
    for (std::size_t index = 0; index < count; ++index)
      tensors.push_back(call_.tensor(index));
    return count == 1 ? tensors.front() : Value::tuple(tensors);
  }

  /// Applies an IR op to the first `count` inputs, in place, and to `others`.
  void applyInPlace(const Operation &operation, std::size_t count, ValuesRef others) const {
    Values operands;
    for (std::size_t index = 0; index < count; ++index)
      operands.push_back(call_.block().overwritable(call_.variable(index)));
    operands.append(others.begin(), others.end());
    const Exprs results = call_.builder().createAll(operation, operands);
    for (std::size_t index = 0; index < count; ++index)
      call_.block().record(call_.variable(index), results[index]);
  }

private:
  const Call &call_;
  DType dtype_;
};

Value importAssign(const Call &call) {
  const VariableUpdate update(call);
  update.store(0, call.mainOp() == Op::Assign ? update[1]
                                              : binary(call.mainOp(), update[0], update[1]));
  return update.result(1);
}

/// (weight, indices, updates), by rows or as GatherNd indexes.
Value importScatterInPlace(const Call &call) {
  const VariableUpdate update(call);
  const Expr indices =
      call.op().starts_with("ScatterNd") ? call.tensor(1) : unsqueeze(call.tensor(1), -1);
  const Expr updates = call.op().ends_with("Sub") ? -update[2] : update[2];
  update.store(0, call.builder().create(call.mainOp(), {update[0], indices, updates}));
  return update.result(1);
}

/// (weight, lr, gradient).
Value importGradientDescent(const Call &call) {
  const VariableUpdate update(call);
  update.applyInPlace({Op::ApplyGradientDescent}, 1, {update[1], update[2]});
  return update.result(1);
}

/// (weight, accum, lr, gradient, momentum).
Value importMomentum(const Call &call) {
  const VariableUpdate update(call);
  const Expr rate = update.scalar(2), gradient = update[3], momentum = update.scalar(4);
  if (call.attribute("use_nesterov").flag()) {
    const Expr accum = update.store(1, update[1] * momentum + gradient);
    return update.descend((gradient + accum * momentum) * rate, 1);
  }
  update.applyInPlace({Op::ApplyMomentum}, 2, {rate, gradient, momentum});
  return update.result(1);
}

/// (weight, gradient, lr, accum, momentum, stat). `stat` is above zero until the first step.
Value importSgd(const Call &call) {
  const VariableUpdate update(call);
  const Expr gradient = update[1] + update[0] * call.attribute("weight_decay").real(0);
  const Expr momentum = update.scalar(4), hasMomentum = greater(momentum, 0);
  const Expr dampened = gradient * (1 - call.attribute("dampening").real(0));
  const Expr accum = where(greater(update[5], 0), gradient, update[3] * momentum + dampened);
  update.store(3, where(hasMomentum, accum, update[3]));
  update.store(5, where(hasMomentum, minimum(update[5], 0), update[5]));
  const Expr direction = call.attribute("nesterov").flag() ? gradient + accum * momentum : accum;
  return update.descend(where(hasMomentum, direction, gradient) * update.scalar(2), 1);
}

/// What Adam subtracts from the weight. The inputs from `first` on are (m, v, beta1_power,
/// beta2_power, lr, beta1, beta2, epsilon, gradient).
Expr adamStep(const Call &call, std::size_t first) {
  const VariableUpdate update(call);
  const Expr beta1 = update.scalar(first + 5), gradient = update[first + 8];
  const Expr m = update.average(first, gradient, beta1);
  const Expr v = update.average(first + 1, gradient * gradient, update.scalar(first + 6));
  const Expr rate = update.scalar(first + 4) * sqrt(1 - update.scalar(first + 3)) /
                    (1 - update.scalar(first + 2));
  const Expr direction =
      call.attribute("use_nesterov").flag() ? m * beta1 + gradient * (1 - beta1) : m;
  return direction * rate / (sqrt(v) + update.scalar(first + 7));
}

/// The weight, then the inputs of adamStep. MindSpore adds epsilon before it corrects the bias of
/// v, and the IR's op after.
Value importAdam(const Call &call) {
  const VariableUpdate update(call);
  if (call.attribute("use_nesterov").flag())
    return update.descend(adamStep(call, 1), 3);
  const Expr epsilon = update.scalar(8) / sqrt(1 - update.scalar(4));
  update.applyInPlace(
      {Op::Adam}, 3,
      {update[3], update[4], update[5], update.scalar(6), update.scalar(7), epsilon, update[9]});
  return update.result(3);
}

/// (weight, m, v, lr, beta1, beta2, epsilon, decay, gradient), with no correction of the bias.
Value importAdamWeightDecay(const Call &call) {
  const VariableUpdate update(call);
  const Expr gradient = update[8];
  if (call.argument(7).literal()) {
    const Expr zero = call.builder().scalar(gradient.dtype(), 0);
    update.applyInPlace(
        {Op::AdamWeightDecay, {{attr::weightDecay, call.setting(7, "decay").real()}}}, 3,
        {zero, zero, update[3], update[4], update[5], update[6], gradient});
    return update.result(3);
  }
  const Expr m = update.average(1, gradient, update.scalar(4));
  const Expr v = update.average(2, gradient * gradient, update.scalar(5));
  const Expr direction = m / (sqrt(v) + update.scalar(6)) + update[0] * update.scalar(7);
  return update.descend(direction * update.scalar(3), 3);
}

/// (weight, m, v, vhat, beta1_power, beta2_power, lr, beta1, beta2, epsilon, gradient). The first
/// version has the betas and epsilon as attributes.
Value importAmsgrad(const Call &call) {
  const VariableUpdate update(call);
  const bool hasInputs = call.op().ends_with("V2");
  const Expr gradient = update[hasInputs ? 10 : 7];
  const auto coefficient = [&](std::size_t index, std::string_view name) {
    return hasInputs ? update.scalar(index)
                     : call.builder().scalar(gradient.dtype(), call.attribute(name).real());
  };
  const Expr m = update.average(1, gradient, coefficient(7, "beta1"));
  const Expr v = update.average(2, gradient * gradient, coefficient(8, "beta2"));
  const Expr largest = update.store(3, maximum(update[3], v));
  const Expr rate = update.scalar(6) * sqrt(1 - update.scalar(5)) / (1 - update.scalar(4));
  return update.descend(m * rate / (sqrt(largest) + coefficient(9, "epsilon")), 4);
}

/// (weight, m, v, beta1_power, lr, beta1, beta2, epsilon, gradient).
Value importAdaMax(const Call &call) {
  const VariableUpdate update(call);
  const Expr m = update.average(1, update[8], update.scalar(5));
  const Expr v = update.store(2, maximum(update[2] * update.scalar(6), abs(update[8])));
  const Expr rate = update.scalar(4) / (1 - update.scalar(3));
  return update.descend(m * rate / (v + update.scalar(7)), 3);
}

/// (weight, accum, lr, gradient).
Value importAdagrad(const Call &call) {
  const VariableUpdate update(call);
  if (call.attribute("update_slots").flag(true))
    update.store(1, update[1] + update[3] * update[3]);
  const Expr size = sqrt(update[1]) + call.attribute("epsilon").real(0);
  return update.descend(update[3] * update.scalar(2) / size, 2);
}

/// (weight, accum, lr, l1, l2, gradient).
Value importProximalAdagrad(const Call &call) {
  const VariableUpdate update(call);
  const Expr rate = update.scalar(2) / sqrt(update.store(1, update[1] + update[5] * update[5]));
  const Expr moved = update[0] - update[5] * rate;
  const Expr shrunk = unary(Op::Sign, moved) * maximum(abs(moved) - rate * update.scalar(3), 0);
  update.store(0, shrunk / (rate * update.scalar(4) + 1));
  return update.result(2);
}

/// (weight, accum, accum_update, lr, rho, epsilon, gradient).
Value importAdadelta(const Call &call) {
  const VariableUpdate update(call);
  const Expr rho = update.scalar(4), epsilon = update.scalar(5), gradient = update[6];
  const Expr accum = update.average(1, gradient * gradient, rho);
  const Expr step = sqrt(update[2] + epsilon) / sqrt(accum + epsilon) * gradient;
  update.average(2, step * step, rho);
  return update.descend(step * update.scalar(3), 3);
}

/// (weight, mean_square, moment, lr, gradient, decay, momentum, epsilon).
Value importRmsProp(const Call &call) {
  const VariableUpdate update(call);
  const Expr square = update.average(1, update[4] * update[4], update.scalar(5));
  const Expr step = update[4] * update.scalar(3) / sqrt(square + update.scalar(7));
  return update.descend(update.store(2, update[2] * update.scalar(6) + step), 1);
}

/// (weight, mean_gradient, mean_square, moment, gradient, lr, decay, momentum, epsilon).
Value importCenteredRmsProp(const Call &call) {
  const VariableUpdate update(call);
  const Expr mean = update.average(1, update[4], update.scalar(6));
  const Expr square = update.average(2, update[4] * update[4], update.scalar(6));
  const Expr step = update[4] * update.scalar(5) / sqrt(square - mean * mean + update.scalar(8));
  return update.descend(update.store(3, update[3] * update.scalar(7) + step), 1);
}

/// (weight, accum, linear, gradient, lr, l1, l2, lr_power).
Value importFtrl(const Call &call) {
  const VariableUpdate update(call);
  const Expr gradient = update[3], rate = update.scalar(4), l1 = update.scalar(5);
  const Expr before = pow(update[1], -update.scalar(7)) / rate;
  const Expr after =
      pow(update.store(1, update[1] + gradient * gradient), -update.scalar(7)) / rate;
  const Expr linear = update.store(2, update[2] + gradient - (after - before) * update[0]);
  update.store(0, (clip(linear, -l1, l1) - linear) / (after + update.scalar(6) * 2));
  return update.result(1);
}

/// (weight, m, v, lr, beta1, beta2, epsilon, decay, step, gradient).
Value importLamb(const Call &call) {
  const VariableUpdate update(call);
  const Expr beta1 = update.scalar(4), beta2 = update.scalar(5), step = update.scalar(8);
  update.applyInPlace(
      {Op::Lamb, {{attr::weightDecay, call.setting(7, "decay").real()}}}, 3,
      {pow(beta1, step), pow(beta2, step), update[3], beta1, beta2, update[6], update[9]});
  return update.result(1);
}

/// (weight, gradient, their sums of squares, decay, lr) gives a gradient for another optimizer.
Value importLars(const Call &call) {
  const VariableUpdate update(call);
  const Expr weightNorm = sqrt(update.scalar(2)), gradientNorm = sqrt(update.scalar(3));
  const Expr decay = update.scalar(4);
  const Expr ratio = weightNorm * call.attribute("hyperpara").real(1e-3) /
                     (gradientNorm + weightNorm * decay + call.attribute("epsilon").real(1e-5));
  Expr trust = where(greater(minimum(weightNorm, gradientNorm), 0), ratio, 1);
  if (call.attribute("use_clip").flag())
    trust = minimum(trust / update.scalar(5), 1);
  return (update[1] + update[0] * decay) * trust;
}

/// (m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, gradient) gives what to add to the
/// weight.
Value importAdamOffload(const Call &call) { return -adamStep(call, 0); }

Expr rootMeanSquare(Expr x) { return sqrt(reduceMean(x * x, axisRange(0, x.rank()), false)); }

/// AdaFactor's running average of squares. For a matrix it follows from those of the rows and the
/// columns, which are inputs 9 and 10; for a vector it is input 11.
Expr factoredAverage(const VariableUpdate &update, Expr squares, Expr decay) {
  const std::int64_t last = squares.rank() - 1;
  if (last < 1)
    return update.average(11, squares, decay);
  const Expr rows = update.average(9, reduceMean(squares, {last}, false), decay);
  const Expr columns = update.average(10, reduceMean(squares, {last - 1}, false), decay);
  return unsqueeze(rows / reduceMean(rows, {last - 1}, true), -1) * unsqueeze(columns, -2);
}

/// (two epsilons, clip_threshold, beta1, beta2, decay, lr, gradient, weight, m, three averages).
Value importAdaFactor(const Call &call) {
  const VariableUpdate update(call, 7);
  const Exprs epsilons = split(update[0], 0, {1, 1});
  const Expr weight = update[7], gradient = update[6];
  Expr rate = update.scalar(5);
  if (call.attribute("enable_scale_parameter").flag())
    rate = rate * maximum(epsilons[1], rootMeanSquare(weight));
  const Expr squares = gradient * gradient + reshape(epsilons[0], {});
  Expr step = gradient * rsqrt(factoredAverage(update, squares, update.scalar(3)));
  step = step * rate / maximum(rootMeanSquare(step) / update.scalar(1), 1);
  if (call.attribute("enable_first_moment").flag())
    step = update.average(8, step, update.scalar(2));
  if (call.attribute("enable_weight_decay").flag())
    step = step + weight * update.scalar(4) * rate;
  update.store(7, weight - step);
  return Value::tuple({call.tensor(7)});
}

} // namespace

OpRows optimizerOps() {
  return {
      {"Assign", importAssign, Op::Assign},
      {"AssignAdd", importAssign, Op::Add},
      {"AssignSub", importAssign, Op::Sub},
      {"ScatterUpdate ScatterNdUpdate", importScatterInPlace, Op::TensorScatterUpdate},
      {"ScatterAdd ScatterSub ScatterNdAdd ScatterNdSub", importScatterInPlace,
       Op::TensorScatterAdd},
      {"ApplyGradientDescent", importGradientDescent, Op::ApplyGradientDescent},
      {"ApplyMomentum", importMomentum, Op::ApplyMomentum},
      {"SGD", importSgd, Op::Assign},
      {"Adam", importAdam, Op::Adam},
      {"AdamWeightDecay", importAdamWeightDecay, Op::AdamWeightDecay},
      {"ApplyAdamWithAmsgrad ApplyAdamWithAmsgradV2", importAmsgrad, Op::Assign},
      {"ApplyAdaMax", importAdaMax, Op::Assign},
      {"ApplyAdagrad ApplyAdagradV2", importAdagrad, Op::Assign},
      {"ApplyProximalAdagrad", importProximalAdagrad, Op::Assign},
      {"ApplyAdadelta", importAdadelta, Op::Assign},
      {"ApplyRMSProp", importRmsProp, Op::Assign},
      {"ApplyCenteredRMSProp", importCenteredRmsProp, Op::Assign},
      {"ApplyFtrl", importFtrl, Op::Assign},
      {"Lamb", importLamb, Op::Lamb},
      {"LARSUpdate", importLars, Op::Mul},
      {"AdamNoUpdateParam", importAdamOffload, Op::Assign},
      {"FusedAdaFactor", importAdaFactor, Op::Assign},
  };
}

} // namespace gradfuse::mindir
