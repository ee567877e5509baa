#include "Common/Convolutions.h"

namespace gradfuse::importing {
namespace {

Expr addBias(Expr y, Expr bias) { return bias ? binary(Op::BiasAdd, y, bias) : y; }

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

} // namespace

Expr convolution(Expr x, Expr filter, Expr bias, const Sliding &sliding, std::int64_t groups) {
  const Expr y =
      x.builder().create(x.rank() == 5 ? Op::Conv3D : Op::Conv2D, {raiseLine(x), raiseLine(filter)},
                         sliding.attrs().with({attr::group, groups}));
  return lowerLike(addBias(y, bias), x);
}

Expr transposedConvolution(Expr x, Expr filter, Expr bias, Sliding sliding, std::int64_t groups,
                           IntsRef extra) {
  Shape shape{x.dim(0), elementCount({filter.dim(1), groups})};
  Ints zerosAfter(2 * x.rank(), 0);
  for (std::size_t axis = 0; axis < sliding.rank(); ++axis) {
    std::int64_t &after = sliding.padAfter[axis];
    // The IR op is the gradient of a convolution, whose input ends less than a stride after its
    // last window. What lies beyond that is zero.
    const std::int64_t size = sliding.spreadSize(axis, spatialSize(x)[axis]) + extra[axis] -
                              sliding.padBefore[axis] - after;
    if (extra[axis] >= sliding.strides[axis] || after < 0) {
      zerosAfter[x.rank() + 2 + axis] = std::max<std::int64_t>(extra[axis] - after, 0);
      after = std::max<std::int64_t>(after - extra[axis], 0);
    }
    shape.push_back(size - zerosAfter[x.rank() + 2 + axis]);
  }
  if (x.rank() == 3)
    shape.insert(shape.begin() + 2, 1);
  const Expr y =
      x.builder().create(x.rank() == 5 ? Op::Conv3DBackpropInput : Op::Conv2DBackpropInput,
                         {raiseLine(x), raiseLine(filter)},
                         sliding.attrs().with({attr::group, groups}).with({attr::shape, shape}));
  return addBias(pad(lowerLike(y, x), zerosAfter), bias);
}

Expr patchesOf(Expr image, const Sliding &sliding) {
  Expr x = pad(image, {0, 0, sliding.padBefore[0], sliding.padBefore[1], 0, 0, sliding.padAfter[0],
                       sliding.padAfter[1]});
  for (const std::int64_t at : {1, 0}) {
    const std::int64_t room = x.dim(2 + at) - sliding.span(at);
    if (room < 0)
      fail("the kernel {} is larger than the padded image", toString(sliding.kernel));
    const Expr taps = iota(x.builder(), sliding.kernel[at], 0, 2) * sliding.dilations[at] +
                      iota(x.builder(), room / sliding.strides[at] + 1) * sliding.strides[at];
    x = gather(x, taps, 2 + at);
  }
  return moveAxis(x, 4, 3);
}

Expr sumOfPatches(Expr columns, IntsRef image, const Sliding &sliding) {
  Builder &build = columns.builder();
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
      segmentSum(moveAxis(rows, 2, 0), reshape(places, {count}), elementCount(padded));
  padded.insert(padded.begin(), {columns.dim(0), channels});
  Expr result = reshape(moveAxis(sums, 0, 2), padded);
  for (std::int64_t axis = 0; axis < rank; ++axis)
    result =
        slice(result, 2 + axis, sliding.padBefore[axis], sliding.padBefore[axis] + image[axis]);
  return result;
}

} // namespace gradfuse::importing
