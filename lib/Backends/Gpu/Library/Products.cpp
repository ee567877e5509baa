#include "Library/Library.h"

#include "Facts.h"

namespace gradfuse::cuda {
namespace {

using loops::Array, loops::Arrays, loops::BufferView;

BufferView placeForCublas(Arrays &arrays, const Array &matrices) {
  BufferView place = arrays.viewOfMemory(matrices);
  return matrixLayoutOf(place.view)
             ? place
             : BufferView{arrays.inMemory(matrices), loops::denseView(matrices.shape)};
}

bool isAligned(const StridedView &view) {
  const MatrixLayout layout = *matrixLayoutOf(view);
  return (layout.stride | layout.batchStride | view.offset) % alignedElements == 0;
}

std::int64_t aligned(std::int64_t size) { return ceilDiv(size, alignedElements) * alignedElements; }

Array withZerosUpTo(Arrays &arrays, const Array &x, IntsRef shape) {
  return arrays.assemble(shape, loops::Piece{x, StridedView::box(shape, x.shape)},
                         arrays.splat(x.dtype, {}, 0));
}

/// Pads the matrices with zeros to aligned sizes, and keeps the axis that lies along memory.
Array padded(Arrays &arrays, const Array &x, bool isTransposed) {
  const Ints order = isTransposed ? Ints{0, 2, 1} : Ints{0, 1, 2};
  const Array stored = arrays.transpose(x, order);
  const Shape shape{x.shape[0], aligned(stored.shape[1]), aligned(stored.shape[2])};
  return arrays.transpose(withZerosUpTo(arrays, stored, shape), order);
}

/// Whether the tensor cores would save more time than copying the matrices takes.
bool paysForPadding(const Array &a, const Array &b) {
  constexpr double fewestProducts = 1 << 28, fewestUsesOfElement = 128;
  const auto m = static_cast<double>(a.shape[1]), k = static_cast<double>(a.shape[2]),
             n = static_cast<double>(b.shape[2]);
  return isHalf(a.dtype) && static_cast<double>(a.shape[0]) * m * n * k >= fewestProducts &&
         m * n * k >= fewestUsesOfElement * (m * k + k * n + m * n);
}

} // namespace

std::optional<MatrixLayout> matrixLayoutOf(const StridedView &matrices) {
  const std::int64_t batchStride = matrices.shape[0] > 1 ? matrices.strides[0] : 0;
  for (const std::size_t along : {2, 1}) {
    const std::size_t across = 3 - along;
    const std::int64_t length = matrices.shape[along];
    const std::int64_t stride = matrices.shape[across] > 1 ? matrices.strides[across] : length;
    if ((length == 1 || matrices.strides[along] == 1) && stride >= length && batchStride >= 0)
      return MatrixLayout{along == 1, stride, batchStride};
  }
  return std::nullopt;
}

Array multiplyMatrices(Arrays &arrays, const Array &a, const Array &b, DType result,
                       const std::optional<Array> &bias) {
  const Shape shape{a.shape[0], a.shape[1], b.shape[2]};
  const bool isTaken = isFloat(a.dtype) && a.elements() > 0 && b.elements() > 0;
  // The epilogue takes a bias of the result's type.
  if (bias && (!isTaken || bias->dtype != result || result == DType::Float64 ||
               bias->elements() != shape[2])) {
    const Array sums = multiplyMatrices(arrays, a, b, widenHalf(a.dtype));
    return arrays.cast(arrays.map(Op::Add, {sums, arrays.cast(*bias, sums.dtype)}), result);
  }
  if (!isTaken)
    return arrays.cast(multiplyByLoops(arrays, arrays.widened(a), arrays.widened(b)), result);

  loops::ProductCall call{placeForCublas(arrays, a), placeForCublas(arrays, b)};
  Shape computed = shape;
  if (paysForPadding(a, b) &&
      !(isAligned(call.a.view) && isAligned(call.b.view) && shape[2] % alignedElements == 0)) {
    call.a = placeForCublas(arrays, padded(arrays, a, matrixLayoutOf(call.a.view)->isTransposed));
    call.b = placeForCublas(arrays, padded(arrays, b, matrixLayoutOf(call.b.view)->isTransposed));
    computed = {shape[0], aligned(shape[1]), aligned(shape[2])};
  }
  if (bias)
    call.bias = arrays.inMemory(withZerosUpTo(arrays, bias->reshaped(shape[2]), computed[2]));
  return arrays.view(arrays.call(call, result, computed), StridedView::box(computed, shape));
}

Array multiply(Arrays &arrays, const loops::Product &product) {
  const Type &type = product.result;
  const DType from = product.a.dtype;
  const bool isDirect = type.dtype == from || type.dtype == widenHalf(from);
  const DType dtype = isDirect ? from : loops::wideDTypeBetween(from, type.dtype);
  const Array a = asMatrices(arrays, arrays.cast(product.a, dtype), product.transposeA, type.shape);
  const Array b = asMatrices(arrays, arrays.cast(product.b, dtype), product.transposeB, type.shape);
  return arrays.cast(multiplyMatrices(arrays, a, b, isDirect ? type.dtype : dtype, product.bias),
                     type.dtype);
}

} // namespace gradfuse::cuda
