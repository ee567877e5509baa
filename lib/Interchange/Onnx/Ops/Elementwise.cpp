// Arithmetic, comparisons, logic and casts.
#include "Common/Random.h"
#include "Onnx/Ops/Levels.h"
#include "Onnx/Ops/Random.h"
#include "Onnx/Scope.h"

namespace gradfuse::onnx {
namespace {

template <Op TheOp> OpRow unaryRow(std::string_view opType) {
  const auto import = [](const NodeView &node) { return Bindings{unary(TheOp, node.input(0))}; };
  return {opType, import, TheOp};
}

template <Op TheOp> OpRow binaryRow(std::string_view opType) {
  const auto import = [](const NodeView &node) {
    return Bindings{binary(TheOp, node.input(0), node.input(1))};
  };
  return {opType, import, TheOp};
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
  const Expr dividend = node.input(0), divisor = node.input(1);
  const Expr quotient =
      binary(isFloat(dividend.dtype()) ? Op::RealDiv : Op::Div, dividend, divisor);
  if (isDroppingMask(node, dividend, divisor))
    return {where(isEvaluating(node.builder()), 1, quotient)};
  return {quotient};
}

Bindings importMod(const NodeView &node) {
  return {binary(node.flag("fmod") ? Op::Mod : Op::FloorMod, node.input(0), node.input(1))};
}

/// Whether the tensor is a small constant whose values that type holds.
bool survivesCast(const NodeView &node, Expr x, DType dtype) {
  const Expr back = node.scope().folder().fold(cast(cast(x, dtype), x.dtype()));
  const Graph &graph = node.builder().graph();
  const Literal *before = graph.constantOf(x), *after = graph.constantOf(back);
  return before && after && before->compacted() == after->compacted();
}

/// The exponent has a type of its own, and the result has the base's. Rounding the exponent to
/// that could change its parity, and so the sign.
DType powerType(const NodeView &node, Expr base, Expr exponent) {
  if (!isFloat(base.dtype()) && isFloat(exponent.dtype()))
    return DType::Float64;
  if (holdsAllValuesOf(base.dtype(), exponent.dtype()) ||
      survivesCast(node, exponent, base.dtype()))
    return base.dtype();
  if (!isFloat(base.dtype()))
    return DType::Int64;
  return holdsAllValuesOf(DType::Float32, exponent.dtype()) ? DType::Float32 : DType::Float64;
}

Bindings importPow(const NodeView &node) {
  const Expr base = node.input(0);
  const Expr exponent = node.input(1);
  const DType common = powerType(node, base, exponent);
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

/// Quantized integers keep their gradient.
Binding castInput(const NodeView &node, DType dtype) {
  const Expr x = node.input(0), levels = node.binding(0).levels;
  if (!levels || dtype == DType::Bool)
    return cast(x, dtype);
  if (isFloat(dtype))
    return cast(levels, dtype);
  const Expr y = cast(x, dtype);
  return Binding::ofQuantized(y, holdsAllValuesOf(dtype, x.dtype())
                                     ? levels
                                     : straightThrough(cast(y, DType::Float32), levels));
}

Bindings importCast(const NodeView &node) { return {castInput(node, node.dtype("to"))}; }

Bindings importCastLike(const NodeView &node) { return {castInput(node, node.input(1).dtype())}; }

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
  return {clipWhereBounded(x, low, high)};
}

} // namespace

OpRows elementwiseOps() {
  return {
      unaryRow<Op::Abs>("Abs"),
      unaryRow<Op::ACos>("Acos"),
      unaryRow<Op::Acosh>("Acosh"),
      binaryRow<Op::Add>("Add"),
      binaryRow<Op::LogicalAnd>("And"),
      unaryRow<Op::Asin>("Asin"),
      unaryRow<Op::Asinh>("Asinh"),
      unaryRow<Op::Atan>("Atan"),
      unaryRow<Op::Atanh>("Atanh"),
      {"BitShift", importBitShift, Op::LeftShift},
      binaryRow<Op::BitwiseAnd>("BitwiseAnd"),
      unaryRow<Op::Invert>("BitwiseNot"),
      binaryRow<Op::BitwiseOr>("BitwiseOr"),
      binaryRow<Op::BitwiseXor>("BitwiseXor"),
      {"Cast", importCast, Op::Cast},
      {"CastLike", importCastLike, Op::Cast},
      unaryRow<Op::Ceil>("Ceil"),
      {"Clip", importClip, Op::ClipByValue},
      unaryRow<Op::Cos>("Cos"),
      unaryRow<Op::Cosh>("Cosh"),
      {"Div", importDiv, Op::RealDiv},
      binaryRow<Op::Equal>("Equal"),
      {"Erf", importErf, Op::Erf},
      unaryRow<Op::Exp>("Exp"),
      unaryRow<Op::Expm1>("Expm1"),
      unaryRow<Op::Floor>("Floor"),
      binaryRow<Op::Greater>("Greater"),
      binaryRow<Op::GreaterEqual>("GreaterOrEqual"),
      {"IsInf", importIsInf, Op::IsInf},
      unaryRow<Op::IsNan>("IsNaN"),
      binaryRow<Op::Less>("Less"),
      binaryRow<Op::LessEqual>("LessOrEqual"),
      unaryRow<Op::Log>("Log"),
      unaryRow<Op::Log1p>("Log1p"),
      {"Max", importVariadic<Op::Maximum>, Op::Maximum},
      {"Mean", importMean, Op::AddN},
      {"Min", importVariadic<Op::Minimum>, Op::Minimum},
      {"Mod", importMod, Op::FloorMod},
      binaryRow<Op::Mul>("Mul"),
      unaryRow<Op::Neg>("Neg"),
      unaryRow<Op::LogicalNot>("Not"),
      binaryRow<Op::LogicalOr>("Or"),
      {"Pow", importPow, Op::Pow},
      unaryRow<Op::Reciprocal>("Reciprocal"),
      unaryRow<Op::ReLU>("Relu"),
      unaryRow<Op::Rint>("Round"),
      unaryRow<Op::Sigmoid>("Sigmoid"),
      unaryRow<Op::Sign>("Sign"),
      unaryRow<Op::Sin>("Sin"),
      unaryRow<Op::Sinh>("Sinh"),
      unaryRow<Op::Softplus>("Softplus"),
      unaryRow<Op::Sqrt>("Sqrt"),
      unaryRow<Op::StopGradient>("StopGradient"),
      binaryRow<Op::Sub>("Sub"),
      {"Sum", importSum, Op::AddN},
      unaryRow<Op::Tan>("Tan"),
      unaryRow<Op::Tanh>("Tanh"),
      {"Where", importWhere, Op::Select},
      binaryRow<Op::NotEqual>("Xor"),
  };
}

} // namespace gradfuse::onnx
