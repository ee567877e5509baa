// The elementwise gradient ops of an exported training step that are an IR op or a short formula.
// Others stand beside their forward ops, or are derived from them in DerivedGradients.cpp.
#include "Common/Activations.h"
#include "MindIR/Importers.h"

namespace gradfuse::mindir {
namespace {

/// Its operands are the IR op's.
Value importGradAsIs(const Call &call) {
  Values operands;
  for (std::size_t index = 0; call.has(index); ++index)
    operands.push_back(call.tensor(index));
  return call.builder().create(call.mainOp(), operands);
}

Value importBiasAddGrad(const Call &call) {
  return call.builder().create(Op::BiasAddGrad, {call.tensor(0)});
}

Value importGeluGrad(const Call &call) {
  return call.builder().create(Op::GeLUGrad, {call.tensor(0), call.tensor(1)},
                               {{attr::approximate, true}});
}

Value importSoftmaxGrad(const Call &call) {
  const auto [y, dy] = call.mainOp() == Op::SoftmaxGrad ? call.promoted(1, 0) : call.promoted();
  return call.builder().create(call.mainOp(), {y, dy},
                               {{attr::axis, call.setting(2, "axis").axis(y.rank(), -1)}});
}

/// (x, y, dy) gives both gradients, each summed back to its operand's shape.
Value importExtremumGrad(const Call &call) {
  const Expr x = call.tensor(0), y = call.tensor(1), dy = call.tensor(2);
  const auto share = [&](Expr own, Expr other) {
    const Expr wins = call.mainOp() == Op::Maximum ? greater(own, other) : less(own, other);
    const Expr all = where(wins, dy, where(equal(own, other), dy / 2, 0));
    Ints axes;
    for (std::int64_t axis = 0, added = all.rank() - own.rank(); axis < all.rank(); ++axis)
      if (axis < added || own.dim(axis - added) != all.dim(axis))
        axes.push_back(axis);
    return reshape(reduceSum(all, axes, false), own.shape());
  };
  return Value::tuple({share(x, y), share(y, x)});
}

/// (x, dim, index, dy), or without the dim, which is then an attribute.
Value importGatherDGrad(const Call &call) {
  const Expr x = call.tensor(0);
  const std::size_t index = call.has(3) ? 2 : 1;
  const std::int64_t axis = call.setting(index == 2 ? 1 : SIZE_MAX, "dim").axis(x.rank(), 0);
  return scatterElements(fullLike(x, 0), call.tensor(index), call.tensor(index + 1), axis,
                         ScatterMode::Add);
}

Value importDropoutGrad(const Call &call) {
  const double keep = call.setting(2, "keep_prob").real(0.5);
  return where(call.tensor(1, DType::Bool), call.tensor(0) / keep, 0);
}

/// (dy, x or y, alpha, whether it is y).
Value importEluGradExt(const Call &call) {
  const auto [dy, at] = call.promoted();
  const double alpha = call.setting(2, "alpha").real(1);
  const Expr slope = call.setting(3, "is_result").flag() ? at + alpha : exp(minimum(at, 0)) * alpha;
  return where(greater(at, 0), dy, dy * slope);
}

Value importThresholdGrad(const Call &call) {
  const auto [dy, x] = call.promoted();
  return where(lessEqual(x, call.setting(2, "threshold").real()), 0, dy);
}

// These take MindSpore's operands in its order.
Expr relu6Grad(Expr dy, Expr x) { return where(logicalAnd(greater(x, 0), lessEqual(x, 6)), dy, 0); }
Expr siluGrad(Expr dy, Expr x) { return dy * sigmoid(x) * (x * (1 - sigmoid(x)) + 1); }
Expr softplusGrad(Expr dy, Expr x) { return dy * sigmoid(x); }
Expr eluGrad(Expr dy, Expr y) { return where(greater(y, 0), dy, dy * (y + 1)); }
Expr hSigmoidGrad(Expr dy, Expr x) { return where(less(abs(x), 3), dy / 6, 0); }
Expr hSwishGrad(Expr dy, Expr x) {
  return where(lessEqual(x, -3), 0, where(greaterEqual(x, 3), dy, dy * (x / 3 + 0.5)));
}
Expr seluGrad(Expr dy, Expr y) {
  return dy * where(greater(y, 0), seluScale, y + seluAlpha * seluScale);
}
Expr acoshGrad(Expr y, Expr dy) { return dy / unary(Op::Sinh, y); }
Expr asinhGrad(Expr y, Expr dy) { return dy / unary(Op::Cosh, y); }
Expr absGrad(Expr x, Expr dy) { return dy * unary(Op::Sign, x); }
Expr sqrtGrad(Expr y, Expr dy) { return dy / (y * 2); }
Expr rsqrtGrad(Expr y, Expr dy) { return dy * y * y * y * -0.5; }
Expr reciprocalGrad(Expr y, Expr dy) { return -(dy * y * y); }

template <Expr (*Formula)(Expr, Expr)> Value importGradFormula(const Call &call) {
  const auto [first, second] = call.promoted();
  return Formula(first, second);
}

} // namespace

OpRows gradientOps() {
  return {
      {"ReluGrad", importGradAsIs, Op::ReluGrad},
      {"SigmoidGrad", importGradAsIs, Op::SigmoidGrad},
      {"TanhGrad", importGradAsIs, Op::TanhGrad},
      {"SigmoidCrossEntropyWithLogitsGrad", importGradAsIs, Op::SigmoidCrossEntropyWithLogitsGrad},
      {"BiasAddGrad", importBiasAddGrad, Op::BiasAddGrad},
      {"GeLUGrad GeluGrad", importGeluGrad, Op::GeLUGrad},
      {"SoftmaxBackward", importSoftmaxGrad, Op::SoftmaxGrad},
      {"LogSoftmaxGrad", importSoftmaxGrad, Op::LogSoftmaxGrad},
      {"MaximumGrad", importExtremumGrad, Op::Maximum},
      {"MinimumGrad", importExtremumGrad, Op::Minimum},
      {"GatherDGradV2", importGatherDGrad, Op::TensorScatterElements},
      {"DropoutGrad", importDropoutGrad, Op::Select},
      {"ReLU6Grad", importGradFormula<relu6Grad>, Op::Select},
      {"SiLUGrad", importGradFormula<siluGrad>, Op::Sigmoid},
      {"SoftplusGrad", importGradFormula<softplusGrad>, Op::Sigmoid},
      {"EluGrad", importGradFormula<eluGrad>, Op::Select},
      {"HSigmoidGrad", importGradFormula<hSigmoidGrad>, Op::Select},
      {"HSwishGrad", importGradFormula<hSwishGrad>, Op::Select},
      {"EluGradExt", importEluGradExt, Op::Select},
      {"ThresholdGrad", importThresholdGrad, Op::Select},
      {"SeluGrad", importGradFormula<seluGrad>, Op::Select},
      {"AcoshGrad", importGradFormula<acoshGrad>, Op::Sinh},
      {"AsinhGrad", importGradFormula<asinhGrad>, Op::Cosh},
      {"AbsGrad", importGradFormula<absGrad>, Op::Sign},
      {"SqrtGrad", importGradFormula<sqrtGrad>, Op::RealDiv},
      {"RsqrtGrad", importGradFormula<rsqrtGrad>, Op::Mul},
      {"ReciprocalGrad InvGrad", importGradFormula<reciprocalGrad>, Op::Mul},
  };
}

} // namespace gradfuse::mindir
