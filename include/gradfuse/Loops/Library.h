// Lowering hands each product and convolution to the back end, which knows what its library can
// compute. The back end answers with a library call, or with one of the general methods below.
#pragma once

#include "gradfuse/Loops/Arrays.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse::loops {

/// A MatMul or BatchMatMul, with its operands in the dtypes that the op gave them.
struct Product {
  Array a, b;
  bool transposeA, transposeB;
  std::optional<Array> bias;
  Type result;
};

/// A convolution y = x * w, or one of its two gradients, on arrays that are not empty.
struct Convolution {
  /// The tensor to compute. Its array has only a dtype and a shape.
  ConvolutionTensor computed;
  /// The shapes are the logical ones: [N, C, spatial...] and [outputs, inputs, cells...].
  Array x, w, y;
  Window window;
  std::int64_t groups;

  const Array &operator[](ConvolutionTensor tensor) const {
    return tensor == ConvolutionTensor::X ? x : tensor == ConvolutionTensor::W ? w : y;
  }
  /// Whether there are several groups, each with one input channel and one output channel.
  bool isDepthwise() const { return groups > 1 && x.shape[1] == groups && y.shape[1] == groups; }
};

/// How a back end computes products and convolutions. Each function returns the elements of the
/// result in its dtype and in its logical order, in any shape.
struct Library {
  Array (*multiply)(Arrays &arrays, const Product &product);
  Array (*convolve)(Arrays &arrays, const Convolution &convolution);
  /// The most scores that a thread can hold for an AttentionCall. Attention whose rows are longer,
  /// and any in float64, is expanded.
  std::int64_t mostScoresOfBlock = 0;
};

/// An operand of a product as [batch, rows, columns], broadcast to the batch axes of `result`.
Array asMatrices(Arrays &arrays, const Array &operand, bool transposed, IntsRef result);

/// Multiplies [batch, m, k] by [batch, k, n].
using MatrixMultiplier = llvm::function_ref<Array(Arrays &arrays, const Array &a, const Array &b)>;

/// A MatrixMultiplier that needs no library, and takes any dtype.
Array multiplyByLoops(Arrays &arrays, const Array &a, const Array &b);

/// Copies each window into a row of a matrix (im2col), and multiplies that with the filter.
Array convolveByProducts(Arrays &arrays, const Convolution &convolution, MatrixMultiplier multiply);

/// Makes a ConvolutionCall whose result has that dtype, with the channels last in x and y.
Array convolveByCall(Arrays &arrays, const Convolution &convolution, DType dtype,
                     std::optional<BufferId> workspace = {});

/// Computes a depthwise convolution as sums over its windows, with no library call.
Array convolveDepthwise(Arrays &arrays, const Convolution &convolution);

} // namespace gradfuse::loops
