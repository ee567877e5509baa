// Activations that are not one IR op. Each takes PyTorch's side at a kink, and keeps the branch
// that it does not select finite, so that no NaN leaks into a gradient.
#include "Common/Activations.h"
#include "Onnx/Ops/Layers.h"
#include "Onnx/Scope.h"
#include "gradfuse/Support/Text.h"

#include <cmath>

namespace gradfuse::onnx {
namespace {

template <Expr (*Activate)(Expr)> Bindings importActivation(const NodeView &node) {
  return {Activate(node.input(0))};
}

Bindings importLeakyRelu(const NodeView &node) {
  return {leakyRelu(node.input(0), node.real("alpha", 0.01))};
}

Bindings importPRelu(const NodeView &node) {
  const Expr x = node.input(0);
  const Expr isPositive = greater(x, 0);
  return {where(isPositive, x, where(isPositive, 0, x) * node.input(1))};
}

Bindings importElu(const NodeView &node) {
  return {exponentialLinear(node.input(0), node.real("alpha", 1))};
}

Bindings importSelu(const NodeView &node) {
  return {exponentialLinear(node.input(0), node.real("alpha", seluAlpha)) *
          node.real("gamma", seluScale)};
}

Bindings importCelu(const NodeView &node) {
  const double alpha = node.real("alpha", 1);
  return {exponentialLinear(node.input(0), alpha, alpha)};
}

Bindings importHardSigmoid(const NodeView &node) {
  return {hardSigmoid(node.input(0), node.real("alpha", 0.2), node.real("beta", 0.5))};
}

Bindings importThresholdedRelu(const NodeView &node) {
  const Expr x = node.input(0);
  return {where(greater(x, node.real("alpha", 1)), x, 0)};
}

Bindings importShrink(const NodeView &node) {
  const DType dtype = node.input(0).dtype();
  const Expr x = cast(node.input(0), isFloat(dtype) ? dtype : DType::Float64);
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5);
  return {cast(where(less(x, -limit), x + bias, where(greater(x, limit), x - bias, 0)), dtype)};
}

Expr swishOfInput(const NodeView &node) {
  const Expr x = node.input(0);
  const double alpha = node.real("alpha", 1);
  return x * sigmoid(alpha == 1 ? x : x * alpha);
}

Expr geluOfInput(const NodeView &node) {
  const bool byTanh = node.choice("approximate", {"none", "tanh"}) == "tanh";
  return gelu(node.input(0), byTanh);
}

template <Expr (*Activate)(const NodeView &)> Bindings importPlain(const NodeView &node) {
  return {Activate(node)};
}

template <Expr (*Activate)(const NodeView &)> Bindings importGated(const NodeView &node) {
  return {Activate(node) * node.input(1)};
}

Expr hardmax(Expr x, std::int64_t axis) {
  const Expr best = unsqueeze(indexOfExtremum(Op::Argmax, x, axis), axis);
  return cast(equal(best, iota(x.builder(), x.dim(axis), axis, x.rank())), x.dtype());
}

/// Before opset 13 these work on all axes from `axis` on together.
template <Expr (*Apply)(Expr, std::int64_t)> Bindings importAlongAxis(const NodeView &node) {
  const Expr x = node.input(0);
  if (node.opset() >= 13)
    return {Apply(x, node.axis(x.rank(), -1))};
  const std::int64_t axis = node.axis(x.rank(), 1);
  return {reshape(Apply(flattenFrom(x, axis), axis), x.shape())};
}

Bindings importDropout(const NodeView &node) {
  const Expr x = node.input(0);
  const bool isTraining = node.has(2) && node.constantInteger(2) != 0;
  const double ratio = !isTraining ? 0 : node.has(1) ? node.constantReal(1) : 0.5;
  if (ratio == 0)
    return {x, node.builder().splat(node.opset() < 10 ? x.dtype() : DType::Bool, x.shape(), 1)};
  if (!(ratio > 0 && ratio < 1))
    fail("the ratio is {}, but must be at least 0 and below 1", ratio);
  if (!node.scope().folder().evaluate(node.input(2), Source::Constants))
    fail("an input switches training on; export the model with a constant training_mode");
  const Exprs results = node.builder().createAll({Op::Dropout, {{attr::keepProb, 1 - ratio}}}, {x});
  return {results[0], results[1]};
}

} // namespace

Activation activationNamed(std::string_view spelling, Coefficient first, Coefficient second) {
  const std::string name = llvm::StringRef(spelling).lower();
  if (name == "sigmoid")
    return [](Expr x) { return sigmoid(x); };
  if (name == "tanh")
    return [](Expr x) { return tanh(x); };
  if (name == "relu")
    return [](Expr x) { return unary(Op::ReLU, x); };
  if (name == "softplus")
    return [](Expr x) { return unary(Op::Softplus, x); };
  if (name == "softsign")
    return softsign;
  if (name == "leakyrelu")
    return [a = first(0.01)](Expr x) { return leakyRelu(x, a); };
  if (name == "thresholdedrelu")
    return [a = first(1)](Expr x) { return where(greater(x, a), x, 0); };
  if (name == "elu")
    return [a = first(1)](Expr x) { return exponentialLinear(x, a); };
  if (name == "affine")
    return [a = first(1), b = second(0)](Expr x) { return x * a + b; };
  if (name == "scaledtanh")
    return [a = first(1), b = second(1)](Expr x) { return tanh(x * b) * a; };
  if (name == "hardsigmoid")
    return [a = first(0.2), b = second(0.5)](Expr x) { return hardSigmoid(x, a, b); };
  if (name == "hardswish")
    return hardSwish;
  if (name == "selu")
    return [a = first(seluAlpha), b = second(seluScale)](Expr x) {
      return exponentialLinear(x, a) * b;
    };
  if (name == "parametricsoftplus")
    return [a = first(1), b = second(1)](Expr x) { return unary(Op::Softplus, x * b) * a; };
  if (name == "clip")
    return [a = first(-HUGE_VAL), b = second(HUGE_VAL)](Expr x) { return clip(x, a, b); };
  fail("{} is not an activation that a layer can have", quote(spelling));
}

OpRows activationOps() {
  return {
      {"Celu", importCelu, Op::Expm1},
      {"Dropout", importDropout, Op::Dropout},
      {"Elu", importElu, Op::Expm1},
      {"GeGLU", importGated<geluOfInput>, Op::GeLU},
      {"Gelu", importPlain<geluOfInput>, Op::GeLU},
      {"HardSigmoid", importHardSigmoid, Op::Select},
      {"HardSwish", importActivation<hardSwish>, Op::Select},
      {"Hardmax", importAlongAxis<hardmax>, Op::Argmax},
      {"LeakyRelu", importLeakyRelu, Op::Select},
      {"LogSoftmax", importAlongAxis<logSoftmax>, Op::LogSoftmax},
      {"Mish", importActivation<mish>, Op::Softplus},
      {"PRelu", importPRelu, Op::Select},
      {"Selu", importSelu, Op::Expm1},
      {"Shrink", importShrink, Op::Select},
      {"Softmax", importAlongAxis<softmax>, Op::Softmax},
      {"Softsign", importActivation<softsign>, Op::RealDiv},
      {"SwiGLU", importGated<swishOfInput>, Op::Sigmoid},
      {"Swish", importPlain<swishOfInput>, Op::Sigmoid},
      {"ThresholdedRelu", importThresholdedRelu, Op::Select},
  };
}

} // namespace gradfuse::onnx
