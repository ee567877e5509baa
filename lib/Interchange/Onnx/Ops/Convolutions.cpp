#include "Common/Convolutions.h"
#include "Onnx/Ops/Layers.h"
#include "Onnx/Ops/Windows.h"

namespace gradfuse::onnx {
namespace {

Sliding slidingOfFilter(const NodeView &node, Expr filter) {
  if (const Ints declared = node.integers("kernel_shape");
      !declared.empty() && spatialSize(filter) != IntsRef(declared))
    fail("kernel_shape is {}, but the filter is {}", toString(declared), toString(filter.shape()));
  return slidingOf(node, spatialSize(filter));
}

std::int64_t groupOf(const NodeView &node) {
  return requireSize("group", node.integer("group", 1));
}

Bindings importConv(const NodeView &node) {
  const Expr x = imageInput(node);
  return {convolutionOf(node, x, node.input(1, x.rank()), node.optionalInput(2))};
}

/// The size that output_shape or auto_pad asks for; empty if the pads decide.
Ints requestedOutputSize(const NodeView &node, const Sliding &sliding, IntsRef inputSize) {
  Ints size = node.integers("output_shape");
  if (size.size() == sliding.rank() + 2)
    size.erase(size.begin(), size.begin() + 2);
  if (!size.empty() && size.size() != sliding.rank())
    fail("output_shape is {}, but must have {} entries", toString(size), sliding.rank());
  if (size.empty() && autoPadOf(node).starts_with("SAME"))
    for (std::size_t axis = 0; axis < sliding.rank(); ++axis)
      size.push_back(elementCount({inputSize[axis], sliding.strides[axis]}));
  return size;
}

Bindings importConvTranspose(const NodeView &node) {
  const Expr x = imageInput(node);
  const Expr filter = node.input(1, x.rank());
  Sliding sliding = slidingOfFilter(node, filter);
  const Ints extra = axisList(node, "output_padding", sliding.rank(), 0);
  const Ints requested = requestedOutputSize(node, sliding, spatialSize(x));

  for (std::size_t axis = 0; axis < requested.size(); ++axis) {
    const std::int64_t total = sliding.spreadSize(axis, spatialSize(x)[axis]) + extra[axis] -
                               requireSize("output_shape", requested[axis]);
    sliding.padBefore[axis] =
        std::max<std::int64_t>(autoPadOf(node) == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
    sliding.padAfter[axis] = total - sliding.padBefore[axis];
  }
  return {transposedConvolution(x, filter, node.optionalInput(2), sliding, groupOf(node), extra)};
}

Bindings importCol2Im(const NodeView &node) {
  return {sumOfPatches(node.input(0, 3), node.constantIntegers(1),
                       slidingOf(node, node.constantIntegers(2)))};
}

} // namespace

Expr convolutionOf(const NodeView &node, Expr x, Expr filter, Expr bias) {
  Sliding sliding = slidingOfFilter(node, filter);
  applyAutoPad(node, spatialSize(x), sliding);
  return convolution(x, filter, bias, sliding, groupOf(node));
}

OpRows convolutionOps() {
  return {{"Col2Im", importCol2Im, Op::UnsortedSegmentSum},
          {"Conv", importConv, Op::Conv2D},
          {"ConvTranspose", importConvTranspose, Op::Conv2DBackpropInput}};
}

} // namespace gradfuse::onnx
