// Chooses how the GPU computes each product, convolution and attention.
#pragma once

#include "gradfuse/Loops/Library.h"

namespace gradfuse::cuda {

/// How cuBLAS sees [batch, rows, columns]. gf_matrix explains the fields.
struct MatrixLayout {
  bool isTransposed;
  std::int64_t stride, batchStride;
};
/// The layout of the matrices, or none if neither the rows nor the columns lie along memory.
std::optional<MatrixLayout> matrixLayoutOf(const StridedView &matrices);

/// Multiplies [batch, m, k] by [batch, k, n], which have one dtype, into `result`.
loops::Array multiplyMatrices(loops::Arrays &arrays, const loops::Array &a, const loops::Array &b,
                              DType result, const std::optional<loops::Array> &bias = {});

loops::Array multiply(loops::Arrays &arrays, const loops::Product &product);
loops::Array convolve(loops::Arrays &arrays, const loops::Convolution &given);
/// Declines all but 16-bit floats in heads that suit the tensor cores.
loops::ArrayList attend(loops::Arrays &arrays, const loops::Attention &attention);

/// Whether attend() takes heads of these widths.
bool takesAttention(DType dtype, std::int64_t keyWidth, std::int64_t valueWidth, double scale);
/// Whether attention's kernels can read or write the heads there, 16 bytes at a time.
bool suitsAttention(const StridedView &heads);
/// Whether cuDNN computes exactly this, faster than our own kernels, and the same in each run.
bool suitsCudnn(const loops::AttentionCall &call);
/// The heads of such a call as [batch, heads, rows, columns].
StridedView asBatchOfHeads(const StridedView &heads);

inline constexpr loops::Library library{
    .multiply = multiply, .convolve = convolve, .attend = attend, .hasManyThreads = true};

} // namespace gradfuse::cuda
