// Activations that are not one IR op, and dropout. Each takes MindSpore's side at a kink.
#include "Common/Activations.h"
#include "Common/Layers.h"
#include "MindIR/Importers.h"

namespace gradfuse::mindir {
namespace {

Value importRelu6(const Call &call) {
  const Expr x = call.tensor(0);
  return where(greater(x, 6), 6, unary(Op::ReLU, x));
}

Value importLeakyRelu(const Call &call) {
  return leakyRelu(call.floats(0), call.setting(1, "negative_slope").real(0.01));
}

Value importPRelu(const Call &call) {
  return parametricRelu(call.floats(0), call.tensor(1, call.floats(0).dtype()));
}

Value importElu(const Call &call) {
  const double alpha = call.setting(1, "alpha").real(1);
  return exponentialLinear(call.floats(0), alpha, call.op() == "CeLU" ? alpha : 1);
}

Value importGelu(const Call &call) {
  const bool byTanh = call.op() != "GeluExt" ||
                      call.setting(1, "approximate").choice({"none", "tanh"}, "none") == "tanh";
  return gelu(call.floats(0), byTanh);
}

Expr fastGelu(Expr x) { return x * sigmoid(x * 1.702); }

template <Expr (*Activate)(Expr)> Value importActivation(const Call &call) {
  return Activate(call.floats(0));
}

Value importScaledSoftplus(const Call &call) {
  return scaledSoftplus(call.floats(0), call.setting(1, "beta").real(1),
                        call.setting(2, "threshold").real(20));
}

Value importShrink(const Call &call) {
  return shrink(call.floats(0), call.setting(1, "lambd").real(0.5), call.op() == "SoftShrink");
}

Value importThreshold(const Call &call) {
  const Expr x = call.tensor(0);
  return where(lessEqual(x, call.setting(1, "threshold").real()), call.setting(2, "value").real(),
               x);
}

Value importGated(const Call &call) {
  const Expr x = call.floats(0);
  const std::int64_t axis = call.setting(1, "axis").axis(x.rank(), -1);
  const Exprs halves = split(x, axis, {x.dim(axis) / 2, x.dim(axis) / 2});
  return call.op() == "GLU" ? halves[0] * sigmoid(halves[1]) : silu(halves[0]) * halves[1];
}

/// Without a dim, mint's takes the axis that PyTorch does.
Value importSoftmax(const Call &call) {
  const Expr given = call.floats(0), x = given.rank() == 0 ? reshape(given, {1}) : given;
  const std::int64_t implicit = x.rank() == 1 || x.rank() == 3 ? 0 : 1;
  const std::int64_t axis =
      call.setting(1, "axis").axis(x.rank(), call.op() == "LogSoftmaxExt" ? implicit : -1);
  const auto normalize = call.mainOp() == Op::Softmax ? softmax : logSoftmax;
  return reshape(normalize(cast(x, call.resultDType(x.dtype())), axis), given.shape());
}

Value importDropout(const Call &call) {
  return Value::tuple(dropOut(call.floats(0), call.setting(1, "keep_prob").real(0.5),
                              call.op() == "Dropout" ? maxRank : 2));
}

} // namespace

OpRows activationOps() {
  return {
      {"ReLU6", importRelu6, Op::ReLU},
      {"LeakyReLUExt", importLeakyRelu, Op::Select},
      {"PReLU", importPRelu, Op::Select},
      {"Elu EluExt CeLU", importElu, Op::Expm1},
      {"SeLU SeLUExt", importActivation<scaledExponentialLinear>, Op::Expm1},
      {"GeLU Gelu GeluExt", importGelu, Op::GeLU},
      {"FastGeLU FastGelu", importActivation<fastGelu>, Op::Sigmoid},
      {"SiLU", importActivation<silu>, Op::Sigmoid},
      {"HSigmoid", importActivation<hardSigmoid>, Op::Select},
      {"HSwish", importActivation<hardSwish>, Op::Select},
      {"Mish MishExt", importActivation<mish>, Op::Softplus},
      {"Softsign", importActivation<softsign>, Op::RealDiv},
      {"SoftplusExt", importScaledSoftplus, Op::Softplus},
      {"LogSigmoid",
       [](const Call &call) {
         return Value::tuple({logSigmoid(call.floats(0)), Value()});
       },
       Op::Softplus},
      {"HShrink SoftShrink", importShrink, Op::Select},
      {"Threshold", importThreshold, Op::Select},
      {"GLU Swiglu", importGated, Op::Sigmoid},
      {"Softmax", importSoftmax, Op::Softmax},
      {"LogSoftmax LogSoftmaxExt", importSoftmax, Op::LogSoftmax},
      {"Dropout Dropout2D Dropout3D", importDropout, Op::Dropout},
  };
}

} // namespace gradfuse::mindir
