#include "Library/Library.h"

#include "Library/Winograd.h"

namespace gradfuse::codegen {
namespace {

using loops::Array, loops::Arrays, loops::ConvolutionTensor;

/// The dtype in which operands of dtype `from` are multiplied and summed to a result of dtype `to`.
DType productDType(DType from, DType to) {
  return from == DType::Float64 || isFloat(from) != isFloat(to) ? DType::Float64 : widenHalf(to);
}

Array multiplyMatrices(Arrays &arrays, const Array &a, const Array &b) {
  if (a.dtype != DType::Float32 || a.elements() == 0 || b.elements() == 0)
    return multiplyByLoops(arrays, a, b);
  const loops::ProductCall call{arrays.viewOfMemory(a), arrays.viewOfMemory(b)};
  return arrays.call(call, a.dtype, {a.shape[0], a.shape[1], b.shape[2]});
}

Array multiplyOnCpu(Arrays &arrays, const loops::Product &product) {
  const Type &type = product.result;
  const DType dtype = productDType(product.a.dtype, type.dtype);
  const Array a = asMatrices(arrays, arrays.cast(product.a, dtype), product.transposeA, type.shape);
  const Array b = asMatrices(arrays, arrays.cast(product.b, dtype), product.transposeB, type.shape);
  Array result = multiplyMatrices(arrays, a, b);
  if (product.bias)
    result = arrays.map(Op::Add, {result, arrays.cast(*product.bias, dtype)});
  return arrays.cast(result, type.dtype);
}

Array convolveOnCpu(Arrays &arrays, const loops::Convolution &convolution) {
  loops::Convolution wide = convolution;
  const DType from = (wide.computed == ConvolutionTensor::Y ? wide.x : wide.y).dtype;
  const DType to = wide[wide.computed].dtype, dtype = productDType(from, to);
  for (Array *tensor : {&wide.x, &wide.w, &wide.y}) {
    if (tensor == &wide[wide.computed])
      tensor->dtype = dtype;
    else
      *tensor = arrays.cast(*tensor, dtype);
  }
  const Array result = suitsWinograd(wide)  ? convolveByWinograd(arrays, wide)
                       : wide.isDepthwise() ? convolveDepthwise(arrays, wide)
                                            : convolveByProducts(arrays, wide, multiplyMatrices);
  return arrays.cast(result, to);
}

} // namespace

const loops::Library builtinLibrary{.multiply = multiplyOnCpu, .convolve = convolveOnCpu};

} // namespace gradfuse::codegen
