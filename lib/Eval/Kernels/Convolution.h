// A convolution relates three tensors: y = x * w. Each of the nine ops takes two of them, or their
// gradients, and gives the third.
#pragma once

#include "gradfuse/IR/Op.h"
#include "gradfuse/Tensor/Tensor.h"

namespace gradfuse::kernels {

struct ConvolutionForm {
  /// Stands for the result among the operand indices.
  static constexpr std::size_t result = 2;

  std::size_t x, w, y;
  bool isDepthwise = false;
};

/// Nothing for an op that is no convolution.
std::optional<ConvolutionForm> convolutionForm(Op op);

/// Takes the two operands and a zero-filled result, which it fills. The filter is
/// [out,C/groups,kernel...], in the depthwise forms too.
void convolve(const ConvolutionForm &form, const Attrs &attrs, std::int64_t groups,
              llvm::ArrayRef<Tensor> tensors);

} // namespace gradfuse::kernels
