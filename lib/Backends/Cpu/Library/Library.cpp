#include "Library/Library.h"

#include "Library/Attention.h"
#include "Library/Winograd.h"
#include "MODEL_internal.h"

namespace gradfuse::codegen {
namespace {

using loops::Array, loops::Arrays, loops::Convolution, loops::ConvolutionTensor;

/// The dtype of the operands that give a result of dtype `to` from operands of dtype `from`.
template <MathLibrary Library> DType factorDType(DType from, DType to) {
  // oneDNN has no float16 on most CPUs.
  const bool isTaken = Library == MathLibrary::Builtin ? isHalf(from) : from == DType::BFloat16;
  if (isTaken && widenHalf(to) == DType::Float32)
    return from;
  return loops::wideDTypeBetween(from, to);
}

/// Into how many pieces to cut a long sum whose result has too few parts for the threads.
std::int64_t piecesOfSum(std::int64_t m, std::int64_t n, std::int64_t k) {
  constexpr std::int64_t enoughParts = 64, shortestPiece = 768;
  const std::int64_t parts = ceilDiv(m, 4 * std::int64_t{GF_ROW_UNIT}) * ceilDiv(n, GF_COLUMN_UNIT);
  std::int64_t pieces = std::min(enoughParts / parts, k / shortestPiece);
  while (pieces > 1 && k % pieces != 0)
    --pieces;
  return std::max<std::int64_t>(pieces, 1);
}

/// Multiplies batches of matrices, into float32 or wider unless oneDNN rounds to `result` itself.
template <MathLibrary Library>
Array multiplyMatrices(Arrays &arrays, const Array &a, const Array &b, DType result) {
  if (widenHalf(a.dtype) != DType::Float32 || a.elements() == 0 || b.elements() == 0)
    return multiplyByLoops(arrays, arrays.widened(a), arrays.widened(b));
  const std::int64_t batch = a.shape[0], m = a.shape[1], k = a.shape[2], n = b.shape[2];
  loops::ProductCall call{arrays.viewOfMemory(a), arrays.viewOfMemory(b)};
  if (Library == MathLibrary::OneDnn)
    return arrays.call(call, result == a.dtype ? result : DType::Float32, {batch, m, n});
  const std::int64_t pieces = batch == 1 ? piecesOfSum(m, n, k) : 1;
  if (pieces == 1)
    return arrays.call(call, DType::Float32, {batch, m, n});
  call.a.view.shape = {pieces, m, k / pieces};
  call.a.view.strides[0] = k / pieces * call.a.view.strides[2];
  call.b.view.shape = {pieces, k / pieces, n};
  call.b.view.strides[0] = k / pieces * call.b.view.strides[1];
  return arrays.reduce(Op::Add, arrays.call(call, DType::Float32, {pieces, m, n}), 0);
}

template <MathLibrary Library> Array multiplyOnCpu(Arrays &arrays, const loops::Product &product) {
  const Type &type = product.result;
  const DType dtype = factorDType<Library>(product.a.dtype, type.dtype);
  const Array a = asMatrices(arrays, arrays.cast(product.a, dtype), product.transposeA, type.shape);
  const Array b = asMatrices(arrays, arrays.cast(product.b, dtype), product.transposeB, type.shape);
  Array result =
      multiplyMatrices<Library>(arrays, a, b, product.bias ? DType::Float32 : type.dtype);
  if (product.bias)
    result = arrays.map(Op::Add, {result, arrays.cast(*product.bias, result.dtype)});
  return arrays.cast(result, type.dtype);
}

/// At stride 1 the gradient of x is a convolution of that of y with the filter turned round, which
/// has no overlapping windows to add up.
Convolution asForward(Arrays &arrays, const Convolution &gradient) {
  const auto &[computed, x, w, y, window, groups] = gradient;
  if (computed != ConvolutionTensor::X || groups != 1 || elementCount(window.kernel) == 1 ||
      y.shape[1] % 16 != 0)
    return gradient;
  Convolution forward{ConvolutionTensor::Y, y, w, x, window, groups};
  StridedView turned = loops::denseView(w.shape);
  std::swap(turned.shape[0], turned.shape[1]);
  std::swap(turned.strides[0], turned.strides[1]);
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const std::int64_t last = window.kernel[axis] - 1;
    forward.window.padBefore[axis] = last * window.dilations[axis] - window.padBefore[axis];
    if (window.strides[axis] != 1 || forward.window.padBefore[axis] < 0)
      return gradient;
    turned.offset += last * turned.strides[axis + 2];
    turned.strides[axis + 2] *= -1;
  }
  forward.w = arrays.view(w, turned);
  return forward;
}

template <MathLibrary Library> Array convolveOnCpu(Arrays &arrays, const Convolution &given) {
  const DType from = given.operandDType();
  const DType to = given[given.computed].dtype, dtype = factorDType<Library>(from, to);
  if (Library == MathLibrary::OneDnn && widenHalf(dtype) == DType::Float32)
    return arrays.cast(convolveByCall(arrays, withFactorsAs(arrays, given, dtype),
                                      to == dtype ? to : DType::Float32,
                                      loops::ChannelsLast::InImages),
                       to);
  if (given.isDepthwise())
    return arrays.cast(convolveDepthwise(arrays, withFactorsAs(arrays, given, widenHalf(dtype))),
                       to);
  // Winograd's method needs float32. It saves as much as bfloat16's instructions do, unless the
  // image is so small that its tiles are mostly padding.
  constexpr std::int64_t fewestPixelsForHalves = 100;
  const bool prefersFloats =
      isHalf(dtype) && elementCount(IntsRef(given.y.shape).drop_front(2)) >= fewestPixelsForHalves;
  if ((dtype == DType::Float32 || prefersFloats) && suitsWinograd(given))
    return arrays.cast(convolveByWinograd(arrays, withFactorsAs(arrays, given, DType::Float32)),
                       to);
  const Convolution convolution = withFactorsAs(arrays, given, dtype);
  const auto multiply = [](Arrays &into, const Array &a, const Array &b) {
    return multiplyMatrices<Library>(into, a, b, DType::Float32);
  };
  return arrays.cast(convolveByProducts(arrays, asForward(arrays, convolution), multiply), to);
}

template <MathLibrary Library>
constexpr loops::Library libraryLowering{.multiply = multiplyOnCpu<Library>,
                                         .convolve = convolveOnCpu<Library>,
                                         .attend = attendInBlocks};

} // namespace

const loops::Library &loweringFor(MathLibrary library) {
  return library == MathLibrary::Builtin ? libraryLowering<MathLibrary::Builtin>
                                         : libraryLowering<MathLibrary::OneDnn>;
}

} // namespace gradfuse::codegen
