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

Expr addBias(const NodeView &node, Expr y) {
  return node.has(2) ? node.builder().create(Op::BiasAdd, {y, node.input(2)}) : y;
}

Bindings importConv(const NodeView &node) {
  const Expr x = imageInput(node);
  const Expr filter = node.input(1, x.rank());
  Sliding sliding = slidingOfFilter(node, filter);
  applyAutoPad(node, spatialSize(x), sliding);
  const Expr y = node.builder().create(x.rank() == 5 ? Op::Conv3D : Op::Conv2D,
                                       {raiseLine(x), raiseLine(filter)},
                                       sliding.attrs().with({attr::group, groupOf(node)}));
  return {lowerLike(addBias(node, y), x)};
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

  Shape shape{x.dim(0), elementCount({filter.dim(1), groupOf(node)})};
  Ints zerosAfter(2 * x.rank(), 0);
  for (std::size_t axis = 0; axis < sliding.rank(); ++axis) {
    std::int64_t &before = sliding.padBefore[axis];
    std::int64_t &after = sliding.padAfter[axis];
    const std::int64_t stride = sliding.strides[axis];
    const std::int64_t full = elementCount({spatialSize(x)[axis] - 1, stride}) + sliding.span(axis);
    if (!requested.empty()) {
      const std::int64_t total = full + extra[axis] - requireSize("output_shape", requested[axis]);
      before = std::max<std::int64_t>(
          autoPadOf(node) == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
      after = total - before;
    }
    // The IR op is the gradient of a convolution, whose input ends less than a stride after its
    // last window. What lies beyond that is zero.
    const std::int64_t size = full + extra[axis] - before - after;
    if (extra[axis] >= stride || after < 0) {
      zerosAfter[x.rank() + 2 + axis] = std::max<std::int64_t>(extra[axis] - after, 0);
      after = std::max<std::int64_t>(after - extra[axis], 0);
    }
    shape.push_back(size - zerosAfter[x.rank() + 2 + axis]);
  }
  if (x.rank() == 3)
    shape.insert(shape.begin() + 2, 1);

  const Expr y = node.builder().create(
      x.rank() == 5 ? Op::Conv3DBackpropInput : Op::Conv2DBackpropInput,
      {raiseLine(x), raiseLine(filter)},
      sliding.attrs().with({attr::group, groupOf(node)}).with({attr::shape, shape}));
  return {addBias(node, pad(lowerLike(y, x), zerosAfter))};
}

/// Where each element of each block lies in the flat padded image: over the axes of the block, then
/// those of its positions.
Expr placesOfBlocks(Builder &build, const Sliding &sliding, IntsRef padded, IntsRef positions) {
  const std::int64_t rank = std::ssize(padded);
  Expr places = build.scalar(DType::Int64, 0);
  for (std::int64_t axis = 0; axis < rank; ++axis)
    places = places * padded[axis] +
             iota(build, sliding.kernel[axis], axis, 2 * rank) * sliding.dilations[axis] +
             iota(build, positions[axis], rank + axis, 2 * rank) * sliding.strides[axis];
  return places;
}

/// Adds each column's elements to their places in the padded image, which is then cropped.
Bindings importCol2Im(const NodeView &node) {
  Builder &build = node.builder();
  const Expr columns = node.input(0, 3);
  const Ints image = node.constantIntegers(1);
  const Sliding sliding = slidingOf(node, node.constantIntegers(2));
  const auto rank = static_cast<std::int64_t>(sliding.rank());
  if (std::ssize(image) != rank || rank == 0 || 2 * sliding.rank() > maxRank)
    fail("the image {} and the block {} must have the same number of dims, at most {}",
         toString(image), toString(sliding.kernel), maxRank / 2);

  Shape padded, positions;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    padded.push_back(sliding.padBefore[axis] + requireSize("the image's size", image[axis]) +
                     sliding.padAfter[axis]);
    if (padded.back() < sliding.span(axis))
      fail("the block is larger than the padded image on axis {}", axis);
    positions.push_back((padded.back() - sliding.span(axis)) / sliding.strides[axis] + 1);
  }
  if (columns.dim(1) % elementCount(sliding.kernel) != 0 ||
      columns.dim(2) != elementCount(positions))
    fail("the columns {} do not hold blocks of {} at {} positions", toString(columns.shape()),
         toString(sliding.kernel), toString(positions));

  const Expr places = placesOfBlocks(build, sliding, padded, positions);
  const std::int64_t channels = columns.dim(1) / elementCount(sliding.kernel);
  const std::int64_t count = places.type().elements();
  const Expr rows = reshape(columns, {columns.dim(0), channels, count});
  const Expr sums =
      build.create(Op::UnsortedSegmentSum, {moveAxis(rows, 2, 0), reshape(places, {count})},
                   {{attr::numSegments, elementCount(padded)}});
  padded.insert(padded.begin(), {columns.dim(0), channels});
  Expr result = reshape(moveAxis(sums, 0, 2), padded);
  for (std::int64_t axis = 0; axis < rank; ++axis)
    result =
        slice(result, 2 + axis, sliding.padBefore[axis], sliding.padBefore[axis] + image[axis]);
  return {result};
}

} // namespace

OpRows convolutionOps() {
  return {{"Col2Im", importCol2Im, Op::UnsortedSegmentSum},
          {"Conv", importConv, Op::Conv2D},
          {"ConvTranspose", importConvTranspose, Op::Conv2DBackpropInput}};
}

} // namespace gradfuse::onnx
