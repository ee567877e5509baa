// Activations that are not one IR op, and dropout. Each takes MindSpore's side at a kink.
#include "Common/Layers.h"
#include "MindIR/Importers.h"

namespace gradfuse::mindir {
namespace {

Value importRelu6(const Call &call) {
  const Expr x = call.tensor(0);
  return where(greater(x, 6), 6, unary(Op::ReLU, x));
}

Value importLeakyRelu(const Call &call) {
  const Expr x = call.floats(0);
  return where(greater(x, 0), x, x * call.setting(1, "negative_slope").real(0.01));
}

Value importPRelu(const Call &call) {
  const Expr x = call.floats(0);
  const Expr slopes = call.tensor(1, x.dtype());
  return where(greater(x, 0), x,
               x * (x.rank() < 2 ? reshape(slopes, {}) : alongAxis(slopes, 1, x.rank())));
}

Value importElu(const Call &call) {
  const double alpha = call.setting(1, "alpha").real(1);
  return exponentialLinear(call.floats(0), alpha, call.op() == "CeLU" ? alpha : 1);
}

Value importSelu(const Call &call) {
  return exponentialLinear(call.floats(0), 1.6732632423543772) * 1.0507009873554805;
}

Value importGelu(const Call &call) {
  const bool byTanh = call.op() != "GeluExt" ||
                      call.setting(1, "approximate").choice({"none", "tanh"}, "none") == "tanh";
  return call.builder().create(Op::GeLU, {call.floats(0)}, {{attr::approximate, byTanh}});
}

Expr silu(Expr x) { return x * sigmoid(x); }
Expr fastGelu(Expr x) { return x * sigmoid(x * 1.702); }
Expr hSigmoid(Expr x) { return hardSigmoid(x, 1.0 / 6, 0.5); }
Expr hSwish(Expr x) { return x * hSigmoid(x); }
Expr mish(Expr x) { return x * tanh(unary(Op::Softplus, x)); }
Expr softsign(Expr x) { return x / (abs(x) + 1); }

template <Expr (*Activate)(Expr)> Value importActivation(const Call &call) {
  return Activate(call.floats(0));
}

Value importScaledSoftplus(const Call &call) {
  const Expr x = call.floats(0);
  const double beta = call.setting(1, "beta").real(1);
  return where(greater(x * beta, call.setting(2, "threshold").real(20)), x,
               unary(Op::Softplus, x * beta) / beta);
}

Value importShrink(const Call &call) {
  const Expr x = call.floats(0);
  const double limit = call.setting(1, "lambd").real(0.5);
  return where(lessEqual(abs(x), limit), 0,
               call.op() == "HShrink" ? x : x - unary(Op::Sign, x) * limit);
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

Value importSoftmax(const Call &call) {
  const Expr x = call.floats(0);
  return (call.mainOp() == Op::Softmax ? softmax : logSoftmax)(
      cast(x, call.resultDType(x.dtype())), call.setting(1, "axis").axis(x.rank(), -1));
}

/// The result and the mask. One draw serves all the axes from `sharedFrom` on.
Value dropOut(Expr x, double keep, std::int64_t sharedFrom) {
  if (!(keep >= 0 && keep <= 1))
    fail("the probability is {}, but must be from 0 to 1", keep);
  Builder &build = x.builder();
  if (keep == 0 || keep == 1)
    return Value::tuple({x * keep, build.splat(DType::Bool, x.shape(), keep)});
  const Operation dropout{Op::Dropout, {{attr::keepProb, keep}}};
  if (sharedFrom >= x.rank())
    return Value::tuple(build.createAll(dropout, {x}));
  Shape shape = x.shape();
  std::fill(shape.begin() + sharedFrom, shape.end(), 1);
  const Exprs factors = build.createAll(dropout, {build.splat(x.dtype(), shape, 1)});
  return Value::tuple({x * factors[0], broadcastTo(factors[1], x.shape())});
}

Value importDropout(const Call &call) {
  return dropOut(call.floats(0), call.setting(1, "keep_prob").real(0.5),
                 call.op() == "Dropout" ? maxRank : 2);
}

} // namespace

OpRows activationOps() {
  return {
      {"ReLU6", importRelu6, Op::ReLU},
      {"LeakyReLUExt", importLeakyRelu, Op::Select},
      {"PReLU", importPRelu, Op::Select},
      {"Elu EluExt CeLU", importElu, Op::Expm1},
      {"SeLU SeLUExt", importSelu, Op::Expm1},
      {"GeLU Gelu GeluExt", importGelu, Op::GeLU},
      {"FastGeLU FastGelu", importActivation<fastGelu>, Op::Sigmoid},
      {"SiLU", importActivation<silu>, Op::Sigmoid},
      {"HSigmoid", importActivation<hSigmoid>, Op::Select},
      {"HSwish", importActivation<hSwish>, Op::Select},
      {"Mish MishExt", importActivation<mish>, Op::Softplus},
      {"Softsign", importActivation<softsign>, Op::RealDiv},
      {"SoftplusExt", importScaledSoftplus, Op::Softplus},
      {"LogSigmoid",
       [](const Call &call) {
         return Value::tuple({-unary(Op::Softplus, -call.floats(0)), Value()});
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
