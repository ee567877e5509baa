// Activations that are not one IR op. Each takes PyTorch's side at a kink.
#include "Torch/Importers.h"

#include "Common/Activations.h"
#include "Torch/Ops/Shared.h"
#include <cmath>

namespace gradfuse::torch {
namespace {

template <Expr (*Activate)(Expr)> Results importActivation(const Call &call) {
  return Activate(call.input());
}

Results importHardTanh(const Call &call) {
  const Expr x = call.input();
  const bool isRelu6 = call.op() == "relu6";
  const double low = call.real("min_val", isRelu6 ? 0 : -1),
               high = call.real("max_val", isRelu6 ? 6 : 1);
  return where(lessEqual(x, low), low, where(greaterEqual(x, high), high, x));
}

Results importLeakyRelu(const Call &call) {
  return leakyRelu(call.input(), call.real("negative_slope", 0.01));
}

Results importElu(const Call &call) {
  const double alpha = call.real("alpha", 1), scale = call.real("scale", 1);
  const Expr y = exponentialLinear(call.input(), alpha,
                                   call.op() == "celu" ? alpha : 1 / call.real("input_scale", 1));
  return scale == 1 ? y : y * scale;
}

Results importGelu(const Call &call) {
  return gelu(call.inResultType(0), call.text("approximate") == "tanh");
}

Results importGlu(const Call &call) {
  const Expr x = call.input();
  const std::int64_t axis = call.axis("dim", x.rank(), -1);
  const Exprs halves = split(x, axis, {x.dim(axis) / 2, x.dim(axis) / 2});
  return halves[0] * sigmoid(halves[1]);
}

Results importSoftmax(const Call &call) {
  call.ignore({"half_to_float"});
  const Expr x = withAxis(call.inResultType(0));
  const std::int64_t axis = call.axis("dim", x.rank());
  if (call.op() != "_safe_softmax")
    return (call.mainOp() == Op::Softmax ? softmax : logSoftmax)(x, axis);
  const Expr isMasked = equal(reduce(Op::ReduceMax, x, {axis}, true), -HUGE_VAL);
  return where(isMasked, 0, softmax(where(isMasked, 0, x), axis));
}

} // namespace

OpRows activationOps() {
  using R = Results;
  return {
      {"hardtanh relu6", importHardTanh, Op::Select},
      {"leaky_relu", importLeakyRelu, Op::Select},
      {"prelu", [](const Call &c) -> R { return parametricRelu(c.input(0), c.input(1)); },
       Op::Select},
      {"elu celu", importElu, Op::Expm1},
      {"selu", importActivation<scaledExponentialLinear>, Op::Expm1},
      {"gelu", importGelu, Op::GeLU},
      {"silu", importActivation<silu>, Op::Sigmoid},
      {"mish", importActivation<mish>, Op::Softplus},
      {"hardsigmoid", importActivation<hardSigmoid>, Op::Select},
      {"hardswish", importActivation<hardSwish>, Op::Select},
      {"log_sigmoid log_sigmoid_forward", importActivation<logSigmoid>, Op::Softplus},
      {"softplus",
       [](const Call &c) -> R {
         return scaledSoftplus(c.input(), c.real("beta", 1), c.real("threshold", 20));
       },
       Op::Softplus},
      {"hardshrink softshrink",
       [](const Call &c) -> R {
         return shrink(c.input(), c.real("lambd", 0.5), c.op() == "softshrink");
       },
       Op::Select},
      {"threshold",
       [](const Call &c) -> R {
         return where(lessEqual(c.input(0), c.input(1)), c.input(2), c.input(0));
       },
       Op::Select},
      {"glu", importGlu, Op::Sigmoid},
      {"softmax _softmax _safe_softmax special_softmax", importSoftmax, Op::Softmax},
      {"log_softmax _log_softmax special_log_softmax", importSoftmax, Op::LogSoftmax},
  };
}

} // namespace gradfuse::torch
