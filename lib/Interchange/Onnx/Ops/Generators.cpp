// Ops that make a tensor from attributes and sizes.
#include "Common/GridSampling.h"
#include "Onnx/Ops/Families.h"
#include "Onnx/Scope.h"
#include "gradfuse/Support/Limits.h"

#include <cmath>
#include <numbers>

namespace gradfuse::onnx {
namespace {

Literal constantValue(const NodeView &node) {
  if (node.hasAttribute("value"))
    return node.tensor("value");
  if (node.hasAttribute("sparse_value"))
    return node.tensor("sparse_value");
  if (node.hasAttribute("value_int"))
    return Literal::ofIntegers(DType::Int64, {}, {node.integer("value_int")});
  if (node.hasAttribute("value_float"))
    return Literal::splat(DType::Float32, {}, node.real("value_float", 0));
  if (node.hasAttribute("value_ints")) {
    const Ints values = node.integers("value_ints");
    return Literal::ofIntegers(DType::Int64, {std::ssize(values)}, values);
  }
  if (!node.hasAttribute("value_floats"))
    fail("only numeric constants are supported");
  const std::vector<double> values = node.reals("value_floats");
  return Literal::ofDoubles(DType::Float32, {std::ssize(values)}, values);
}

Bindings importConstant(const NodeView &node) {
  return {node.scope().folder().stored(constantValue(node))};
}

Bindings importConstantOfShape(const NodeView &node) {
  const Literal element = node.hasAttribute("value") ? node.tensor("value") : Literal();
  return {node.builder().constant(filled(element, node.constantIntegers(0)))};
}

/// Integers are counted as integers, since a double does not hold the large ones.
double rangeLength(const NodeView &node) {
  if (isFloat(node.input(0).dtype()) || node.constantInteger(2) == 0)
    return std::ceil((node.constantReal(1) - node.constantReal(0)) / node.constantReal(2));
  const std::int64_t start = node.constantInteger(0), limit = node.constantInteger(1);
  const std::int64_t step = node.constantInteger(2);
  if (step > 0 ? limit <= start : limit >= start)
    return 0;
  const auto distance = [](std::int64_t a, std::int64_t b) {
    return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
  };
  const std::uint64_t count = (distance(start, limit) - 1) / distance(step, 0) + 1;
  return static_cast<double>(count);
}

Bindings importRange(const NodeView &node) {
  const double count = rangeLength(node);
  if (!std::isfinite(count) || count > limits::foldedElements)
    fail("the range from {} to {} by {} has more than the limit of {} elements",
         node.constantReal(0), node.constantReal(1), node.constantReal(2), limits::foldedElements);
  const Expr start = widenHalf(reshape(node.input(0), {}));
  const Expr step = widenHalf(reshape(node.input(2), {}));
  const Expr steps = iota(node.builder(), static_cast<std::int64_t>(std::max(count, 0.0)));
  return {cast(start + cast(steps, start.dtype()) * step, node.input(0).dtype())};
}

Bindings importEyeLike(const NodeView &node) {
  const Expr x = node.input(0, 2);
  const Expr diagonals = diagonalNumbers(node.builder(), x.dim(0), x.dim(1));
  return {cast(equal(diagonals, static_cast<double>(node.integer("k", 0))),
               node.dtype("dtype", x.dtype()))};
}

/// Old exporters spell arange with it. Of data, it has no shape that is known in advance.
Bindings importNonZero(const NodeView &node) {
  const Expr x = node.input(0);
  const std::optional<Literal> known = node.scope().folder().evaluate(x, Source::Constants);
  if (!known)
    throw UnsupportedOp();
  Ints found;
  for (std::int64_t index = 0, size = tableSize(x.shape()); index < size; ++index)
    if (known->doubleAt(index) != 0)
      found.push_back(index);
  const Ints strides = stridesOf(x.shape());
  Ints coordinates;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis)
    for (const std::int64_t index : found)
      coordinates.push_back(index / strides[axis] % x.dim(axis));
  return {reshape(indexList(node.builder(), coordinates), {x.rank(), std::ssize(found)})};
}

/// a0 - a1 cos(t) + a2 cos(2t), as t goes once around.
Bindings cosineWindow(const NodeView &node, double a0, double a1, double a2) {
  const std::int64_t size = tableSize({node.constantInteger(0)});
  const std::int64_t period = node.flag("periodic", true) ? size : size - 1;
  std::vector<double> values(size);
  for (std::int64_t index = 0; index < size; ++index) {
    const double angle = 2 * std::numbers::pi * index / period;
    values[index] = a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle);
  }
  const DType dtype = node.dtype("output_datatype", DType::Float32);
  return {node.builder().constant(Literal::ofDoubles(dtype, {size}, values))};
}

Bindings importHannWindow(const NodeView &node) { return cosineWindow(node, 0.5, 0.5, 0); }

Bindings importBlackmanWindow(const NodeView &node) { return cosineWindow(node, 0.42, 0.5, 0.08); }

Bindings importHammingWindow(const NodeView &node) {
  if (node.opset() < 29)
    return cosineWindow(node, 25.0 / 46, 21.0 / 46, 0);
  return cosineWindow(node, node.real("alpha", 0.54), node.real("beta", 0.46), 0);
}

Bindings importAffineGrid(const NodeView &node) {
  const Expr theta = node.input(0, 3);
  const Ints size = node.constantIntegers(1);
  if (size.size() != 4 && size.size() != 5)
    fail("the size {} must have 4 or 5 entries", toString(size));
  if (size[0] != theta.dim(0))
    fail("the size {} does not fit a batch of {}", toString(size), theta.dim(0));
  return {affineGrid(theta, IntsRef(size).drop_front(2), node.flag("align_corners"))};
}

} // namespace

OpRows generatorOps() {
  return {
      {"AffineGrid", importAffineGrid, Op::BatchMatMul},
      {"BlackmanWindow", importBlackmanWindow, Op::Constant},
      {"Constant", importConstant, Op::Constant},
      {"ConstantOfShape", importConstantOfShape, Op::Constant},
      {"EyeLike", importEyeLike, Op::Constant},
      {"HammingWindow", importHammingWindow, Op::Constant},
      {"HannWindow", importHannWindow, Op::Constant},
      {"NonZero", importNonZero, Op::Constant},
      {"Range", importRange, Op::Constant},
  };
}

} // namespace gradfuse::onnx
