// Lowering hands each product, convolution and attention to the back end, which knows what its
// library can compute. The back end answers with a library call, or with one of the general methods
// below.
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
  DType operandDType() const { return (computed == ConvolutionTensor::Y ? x : y).dtype; }
  /// Whether there are several groups, each with one input channel and one output channel.
  bool isDepthwise() const { return groups > 1 && x.shape[1] == groups && y.shape[1] == groups; }
};

/// An Attention or AttentionGrad on arrays that are not empty. All but `bias` and `sums` have three
/// axes of heads, and then a matrix.
struct Attention {
  Array queries, keys, values;
  const Attrs &attrs;
  /// The heads as the op has them, for `bias` to broadcast to.
  Shape heads;
  std::optional<Array> bias{}, step{};
  /// Only AttentionGrad has these: the incoming gradient, and what the forward pass kept.
  std::optional<Array> dy{}, y{}, sums{};
};

/// How a back end computes products, convolutions and attention. Each function returns the elements
/// of each result in its dtype and in its logical order, in any shape.
struct Library {
  Array (*multiply)(Arrays &arrays, const Product &product);
  Array (*convolve)(Arrays &arrays, const Convolution &convolution);
  /// Returns the results of the op, or none to have it expanded.
  ArrayList (*attend)(Arrays &arrays, const Attention &attention) = nullptr;
  /// The device's answer for LoweredKernel::hasManyThreads.
  bool hasManyThreads = false;
};

/// A dtype of 32 bits or more in which products of `from` lose nothing on their way to `to`.
DType wideDTypeBetween(DType from, DType to);
/// Casts the two operands, and gives the computed tensor that dtype, with 16-bit floats widened.
Convolution withFactorsAs(Arrays &arrays, Convolution convolution, DType dtype);

/// An operand of a product as [batch, rows, columns], broadcast to the batch axes of `result`.
Array asMatrices(Arrays &arrays, const Array &operand, bool transposed, IntsRef result);

/// Multiplies [batch, m, k] by [batch, k, n].
using MatrixMultiplier = llvm::function_ref<Array(Arrays &arrays, const Array &a, const Array &b)>;

/// A MatrixMultiplier that needs no library, and takes any dtype.
Array multiplyByLoops(Arrays &arrays, const Array &a, const Array &b);

/// Copies each window into a row of a matrix (im2col), and multiplies that with the filter.
Array convolveByProducts(Arrays &arrays, const Convolution &convolution, MatrixMultiplier multiply);

/// The tensors of a convolution that have their channels last in memory.
enum class ChannelsLast : std::uint8_t { InImages, InAll };

/// Makes a ConvolutionCall whose result has that dtype.
Array convolveByCall(Arrays &arrays, const Convolution &convolution, DType dtype,
                     ChannelsLast layout, std::optional<BufferId> workspace = {});

/// Places the operands of the call in memory. The back end adds its results.
AttentionCall attentionCallOf(Arrays &arrays, const Attention &attention);

/// Computes a depthwise convolution as sums over its windows, with no library call.
Array convolveDepthwise(Arrays &arrays, const Convolution &convolution);

} // namespace gradfuse::loops
