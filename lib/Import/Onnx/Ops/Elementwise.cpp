// Arithmetic, comparisons, logic and casts.
#include "Onnx/Ops/Common.h"

namespace gradfuse::onnx {
namespace {

template <Op TheOp> Bindings importUnary(const NodeView &node) {
  return {unary(TheOp, node.input(0))};
}

template <Op TheOp> Bindings importBinary(const NodeView &node) {
  return {binary(TheOp, node.input(0), node.input(1))};
}

template <Op TheOp> Bindings importVariadic(const NodeView &node) {
  Expr result;
  for (const Expr input : node.inputs())
    result = result ? binary(TheOp, result, input) : input;
  return {result};
}

Expr sumOfInputs(const NodeView &node) {
  const Exprs inputs = node.inputs();
  if (inputs.size() == 1)
    return inputs.front();
  return node.builder().create(inputs.size() == 2 ? Op::Add : Op::AddN, idsOf(inputs));
}

Bindings importSum(const NodeView &node) { return {sumOfInputs(node)}; }

Bindings importMean(const NodeView &node) {
  return {sumOfInputs(node) / static_cast<double>(node.inputCount())};
}

Bindings importDiv(const NodeView &node) {
  const Expr dividend = node.input(0);
  return {binary(isFloat(dividend.dtype()) ? Op::RealDiv : Op::Div, dividend, node.input(1))};
}

Bindings importMod(const NodeView &node) {
  return {binary(node.flag("fmod") ? Op::Mod : Op::FloorMod, node.input(0), node.input(1))};
}

/// The exponent has a type of its own, and the result has the base's.
Bindings importPow(const NodeView &node) {
  const Expr base = node.input(0);
  const Expr exponent = node.input(1);
  const bool needsFloat = !isFloat(base.dtype()) && isFloat(exponent.dtype());
  const DType common = needsFloat ? DType::Float64 : base.dtype();
  return {cast(pow(cast(base, common), cast(exponent, common)), base.dtype())};
}

Bindings importErf(const NodeView &node) {
  const Expr x = node.input(0);
  return {cast(unary(Op::Erf, isFloat(x.dtype()) ? x : cast(x, DType::Float32)), x.dtype())};
}

Bindings importBitShift(const NodeView &node) {
  const bool isLeft = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return {binary(isLeft ? Op::LeftShift : Op::RightShift, node.input(0), node.input(1))};
}

Bindings importIsInf(const NodeView &node) {
  const Expr x = node.input(0);
  Expr result = unary(Op::IsInf, x);
  if (!node.flag("detect_negative", true))
    result = logicalAnd(result, greater(x, 0));
  if (!node.flag("detect_positive", true))
    result = logicalAnd(result, less(x, 0));
  return {result};
}

Bindings importWhere(const NodeView &node) {
  return {where(node.input(0), node.input(1), node.input(2))};
}

Bindings importCast(const NodeView &node) { return {cast(node.input(0), node.dtype("to"))}; }

Bindings importCastLike(const NodeView &node) {
  return {cast(node.input(0), node.input(1).dtype())};
}

/// Null if there is none. Before opset 11 it is an attribute.
Expr clipBound(const NodeView &node, std::string_view attribute, std::size_t index) {
  if (node.hasAttribute(attribute))
    return node.builder().scalar(node.input(0).dtype(), node.real(attribute, 0));
  return node.optionalInput(index);
}

Bindings importClip(const NodeView &node) {
  const Expr x = node.input(0);
  const Expr low = clipBound(node, "min", 1);
  const Expr high = clipBound(node, "max", 2);
  if (low && high)
    return {clip(x, low, high)};
  // Maximum and Minimum would give x only half the gradient at the bound.
  if (low)
    return {where(less(x, low), low, x)};
  return {high ? where(greater(x, high), high, x) : x};
}

} // namespace

OpRows elementwiseOps() {
  return {
      {"Abs", importUnary<Op::Abs>},
      {"Acos", importUnary<Op::ACos>},
      {"Acosh", importUnary<Op::Acosh>},
      {"Add", importBinary<Op::Add>},
      {"And", importBinary<Op::LogicalAnd>},
      {"Asin", importUnary<Op::Asin>},
      {"Asinh", importUnary<Op::Asinh>},
      {"Atan", importUnary<Op::Atan>},
      {"Atanh", importUnary<Op::Atanh>},
      {"BitShift", importBitShift},
      {"BitwiseAnd", importBinary<Op::BitwiseAnd>},
      {"BitwiseNot", importUnary<Op::Invert>},
      {"BitwiseOr", importBinary<Op::BitwiseOr>},
      {"BitwiseXor", importBinary<Op::BitwiseXor>},
      {"Cast", importCast},
      {"CastLike", importCastLike},
      {"Ceil", importUnary<Op::Ceil>},
      {"Clip", importClip},
      {"Cos", importUnary<Op::Cos>},
      {"Cosh", importUnary<Op::Cosh>},
      {"Div", importDiv},
      {"Equal", importBinary<Op::Equal>},
      {"Erf", importErf},
      {"Exp", importUnary<Op::Exp>},
      {"Expm1", importUnary<Op::Expm1>},
      {"Floor", importUnary<Op::Floor>},
      {"Greater", importBinary<Op::Greater>},
      {"GreaterOrEqual", importBinary<Op::GreaterEqual>},
      {"IsInf", importIsInf},
      {"IsNaN", importUnary<Op::IsNan>},
      {"Less", importBinary<Op::Less>},
      {"LessOrEqual", importBinary<Op::LessEqual>},
      {"Log", importUnary<Op::Log>},
      {"Log1p", importUnary<Op::Log1p>},
      {"Max", importVariadic<Op::Maximum>},
      {"Mean", importMean},
      {"Min", importVariadic<Op::Minimum>},
      {"Mod", importMod},
      {"Mul", importBinary<Op::Mul>},
      {"Neg", importUnary<Op::Neg>},
      {"Not", importUnary<Op::LogicalNot>},
      {"Or", importBinary<Op::LogicalOr>},
      {"Pow", importPow},
      {"Reciprocal", importUnary<Op::Reciprocal>},
      {"Relu", importUnary<Op::ReLU>},
      {"Round", importUnary<Op::Rint>},
      {"Sigmoid", importUnary<Op::Sigmoid>},
      {"Sign", importUnary<Op::Sign>},
      {"Sin", importUnary<Op::Sin>},
      {"Sinh", importUnary<Op::Sinh>},
      {"Softplus", importUnary<Op::Softplus>},
      {"Sqrt", importUnary<Op::Sqrt>},
      {"StopGradient", importUnary<Op::StopGradient>},
      {"Sub", importBinary<Op::Sub>},
      {"Sum", importSum},
      {"Tan", importUnary<Op::Tan>},
      {"Tanh", importUnary<Op::Tanh>},
      {"Where", importWhere},
      {"Xor", importBinary<Op::NotEqual>},
  };
}

} // namespace gradfuse::onnx
