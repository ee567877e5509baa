#include "Common/Pooling.h"
#include "Onnx/Ops/Windows.h"

namespace gradfuse::onnx {
namespace {

Sliding slidingOfPool(const NodeView &node, Expr x) {
  if (node.integers("kernel_shape").empty())
    fail("attribute 'kernel_shape' is missing");
  Sliding sliding = slidingOf(node, axisList(node, "kernel_shape", x.rank() - 2, 1));
  applyAutoPad(node, spatialSize(x), sliding);
  return sliding;
}

Attrs poolAttrs(const NodeView &node, const Sliding &sliding) {
  // auto_pad fixes the size of the output by itself.
  const bool ceilMode = node.flag("ceil_mode") && autoPadOf(node) == "NOTSET";
  return sliding.poolAttrs().with({attr::ceilMode, ceilMode});
}

/// ONNX numbers positions through the whole tensor, and in a channel by rows or by columns.
Expr positionsInTensor(const NodeView &node, Expr x, Expr inChannel) {
  Builder &build = node.builder();
  const std::int64_t channelSize = elementCount(spatialSize(x));
  if (node.flag("storage_order")) {
    const Shape reversed(spatialSize(x).rbegin(), spatialSize(x).rend());
    const Ints order = reversedAxes(std::ssize(reversed));
    const Expr byColumns = transpose(reshape(iota(build, channelSize), reversed), order);
    inChannel = gather(reshape(byColumns, {channelSize}), inChannel, 0);
  }
  const Expr channel =
      iota(build, x.dim(0), 0, x.rank()) * x.dim(1) + iota(build, x.dim(1), 1, x.rank());
  return channel * channelSize + inChannel;
}

Bindings importMaxPool(const NodeView &node) {
  const Expr x = imageInput(node);
  const Attrs attrs = poolAttrs(node, slidingOfPool(node, x));
  if (!node.wants(1))
    return {maxPool(x, attrs)};
  // Exporters name the indices even where nothing reads them, so the values do not depend on them.
  const Exprs results = node.builder().createAll({Op::MaxPoolWithArgmax, attrs}, {raiseLine(x)});
  return {maxPool(x, attrs), positionsInTensor(node, x, lowerLike(results[1], x))};
}

Bindings importAveragePool(const NodeView &node) {
  const Expr x = imageInput(node);
  const Sliding sliding = slidingOfPool(node, x);
  const bool countsPadding = node.flag("count_include_pad");
  const Expr y =
      averagePool(x, poolAttrs(node, sliding).with({attr::countIncludePad, countsPadding}));
  // Without dilation PyTorch settles it: what overhangs the padding does not count.
  if (countsPadding && sliding.dilations != Ints(sliding.rank(), 1) &&
      y.shape() != averagePool(x, sliding.poolAttrs()).shape())
    fail("releases of ONNX disagree on what count_include_pad counts in a dilated window that "
         "ceil_mode adds; pad the input instead");
  return {y};
}

double powerOf(const NodeView &node) { return requireSize("p", node.integer("p", 2)); }

Bindings importLpPool(const NodeView &node) {
  const Expr x = imageInput(node);
  Sliding sliding = slidingOfPool(node, x);
  const Expr powers = absolutePower(widenHalf(x), powerOf(node));
  // A sum is a mean times the kernel's size only if no window overhangs the padding.
  const Shape positions = averagePool(powers, poolAttrs(node, sliding)).shape();
  for (std::size_t axis = 0; axis < sliding.rank(); ++axis) {
    const std::int64_t end = (positions[2 + axis] - 1) * sliding.strides[axis] + sliding.span(axis);
    sliding.padAfter[axis] =
        std::max<std::int64_t>(end - sliding.padBefore[axis] - spatialSize(x)[axis], 0);
  }
  const Expr means = averagePool(powers, sliding.poolAttrs().with({attr::countIncludePad, true}));
  return {cast(root(means * elementCount(sliding.kernel), powerOf(node)), x.dtype())};
}

Bindings importGlobalAveragePool(const NodeView &node) {
  const Expr x = node.inputOfRankAtLeast(0, 2);
  return {reduceMean(x, axisRange(2, x.rank()), true)};
}

/// A pool gives the gradient to the first of tied maxima, where ReduceMax would share it out.
Bindings importGlobalMaxPool(const NodeView &node) {
  const Expr x = node.inputOfRankAtLeast(0, 2);
  const Expr image = x.rank() == 4 ? x : flattenFrom(x, 2);
  Shape shape(x.rank(), 1);
  std::copy_n(x.shape().begin(), 2, shape.begin());
  return {reshape(maxPool(image, Sliding(spatialSize(image)).poolAttrs()), shape)};
}

Bindings importGlobalLpPool(const NodeView &node) {
  const Expr x = node.inputOfRankAtLeast(0, 2);
  return {cast(norm(widenHalf(x), powerOf(node), axisRange(2, x.rank()), true), x.dtype())};
}

Bindings importMaxUnpool(const NodeView &node) {
  const Expr x = imageInput(node);
  const Sliding sliding = slidingOfPool(node, x);
  Shape shape{x.dim(0), x.dim(1)};
  for (std::size_t axis = 0; axis < sliding.rank(); ++axis)
    shape.push_back(sliding.spreadSize(axis, spatialSize(x)[axis]) - sliding.padBefore[axis] -
                    sliding.padAfter[axis]);
  if (node.has(2) && node.constantIntegers(2) != shape) {
    // A MaxPool's indices refer to its input, whose shape output_shape restores.
    if (const Node *source = node.builder().graph().producer(node.input(1));
        !source || source->op == Op::Constant)
      fail("releases of ONNX disagree on whether its indices refer to output_shape or to {}; take "
           "them from a MaxPool",
           toString(shape));
    shape = node.constantIntegers(2);
  }
  const Expr zeros = node.builder().splat(x.dtype(), {elementCount(shape)}, 0);
  return {reshape(scatterElements(zeros, flattenFrom(node.input(1), 0), flattenFrom(x, 0), 0,
                                  ScatterMode::Replace),
                  shape)};
}

} // namespace

OpRows poolingOps() {
  return {
      {"AveragePool", importAveragePool, Op::AvgPool},
      {"GlobalAveragePool", importGlobalAveragePool, Op::ReduceMean},
      {"GlobalLpPool", importGlobalLpPool, Op::ReduceSum},
      {"GlobalMaxPool", importGlobalMaxPool, Op::MaxPool},
      {"LpPool", importLpPool, Op::AvgPool},
      {"MaxPool", importMaxPool, Op::MaxPool},
      {"MaxUnpool", importMaxUnpool, Op::TensorScatterElements},
  };
}

} // namespace gradfuse::onnx
