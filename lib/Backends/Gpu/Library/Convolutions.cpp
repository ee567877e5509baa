#include "Library/Library.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::cuda {
namespace {

using loops::Array, loops::Arrays, loops::Convolution, loops::ConvolutionTensor;

bool areAll(IntsRef numbers, std::int64_t value) {
  return llvm::all_of(numbers, [&](std::int64_t number) { return number == value; });
}

/// cuDNN has no engines for some kinds of volumes.
bool hasEngines(const Convolution &convolution, DType dtype) {
  const Window &window = convolution.window;
  return widenHalf(dtype) == DType::Float32 &&
         (window.kernel.size() == 2 || (convolution.groups == 1 && areAll(window.dilations, 1)));
}

/// Whether as much padding after x as before it gives y, with a part of x in every window.
bool hasPlainPadding(const Convolution &convolution) {
  const Window &window = convolution.window;
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const std::int64_t pad = window.padBefore[axis], span = window.span(axis);
    const std::int64_t room = convolution.x.shape[axis + 2] + 2 * pad - span;
    if (pad >= span || room < 0 || room / window.strides[axis] + 1 != convolution.y.shape[axis + 2])
      return false;
  }
  return true;
}

Array callCudnn(Arrays &arrays, const Convolution &convolution) {
  return convolveByCall(arrays, convolution, convolution.x.dtype, loops::ChannelsLast::InAll);
}

/// Gives cuDNN an x that holds its padding.
Array callCudnnOnCopy(Arrays &arrays, Convolution convolution) {
  const Array x = convolution.x;
  Window &window = convolution.window;
  Shape whole{x.shape[0]};
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis)
    whole.push_back(std::max(window.padBefore[axis] + x.shape[axis + 2],
                             window.reach(axis, convolution.y.shape[axis + 2])));
  whole.push_back(x.shape[1]);
  const IntsRef size = IntsRef(x.shape).drop_front(2);
  const StridedView interior = StridedView::box(
      whole, loops::joined({x.shape[0], size, x.shape[1]}), loops::joined({{0}, window.padBefore}));
  std::fill(window.padBefore.begin(), window.padBefore.end(), 0);
  if (convolution.computed == ConvolutionTensor::X) {
    std::copy(whole.begin() + 1, whole.end() - 1, convolution.x.shape.begin() + 2);
    const Array all = channelsLast(arrays, callCudnn(arrays, convolution));
    return channelsFirst(arrays, arrays.view(all, interior));
  }
  convolution.x =
      channelsFirst(arrays, arrays.assemble(whole, loops::Piece{channelsLast(arrays, x), interior},
                                            arrays.splat(x.dtype, {}, 0)));
  return callCudnn(arrays, convolution);
}

} // namespace

Array convolve(Arrays &arrays, const Convolution &given) {
  const DType from = given.operandDType();
  const DType to = given[given.computed].dtype;
  // cuDNN's results have the type of its operands.
  const DType dtype = from == to ? from : loops::wideDTypeBetween(from, to);
  Convolution convolution = withFactorsAs(arrays, given, dtype);
  if (hasEngines(convolution, dtype)) {
    convolution.x.dtype = dtype;
    return arrays.cast(hasPlainPadding(convolution) ? callCudnn(arrays, convolution)
                                                    : callCudnnOnCopy(arrays, convolution),
                       to);
  }
  const auto product = [&](Arrays &into, const Array &a, const Array &b) {
    return multiplyMatrices(into, a, b, widenHalf(dtype));
  };
  return arrays.cast(convolveByProducts(arrays, convolution, product), to);
}

} // namespace gradfuse::cuda
