// Library kernels on device layouts. Each operand is unpacked together with its padding, the op
// computes on all of that, and the result is packed with whatever its padding became. So Exp
// dirties padding, and a sum along a padded axis takes it in, as on the device.
#pragma once

#include "gradfuse/IR/Op.h"
#include "gradfuse/Tensor/Tensor.h"

namespace gradfuse {

/// A plain tensor whose leading corner holds the elements of `shape`. The rest is padding.
struct Padded {
  static Padded unpack(const Tensor &device);
  /// Crops the padding, or extends it with zeros, to what the layout has room for.
  Tensor pack(const Type &type) const;

  Tensor data;
  Shape shape;
};

Tensors evaluateUnpacked(const Operation &operation, llvm::ArrayRef<Tensor> operands,
                         llvm::ArrayRef<Type> results);

/// The product with its padding, summed over the padding of the shared axis.
Tensor paddedMatMul(const Operation &operation, llvm::ArrayRef<Padded> operands, DType dtype);

/// Takes and returns device tensors. Gives nothing unless the filter's layout is one that the
/// device has for this number of groups.
std::optional<Tensor> blockedConvolution(const Operation &operation,
                                         llvm::ArrayRef<Tensor> operands, const Type &result);

} // namespace gradfuse
