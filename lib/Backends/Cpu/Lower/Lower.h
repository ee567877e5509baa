// From ops to the terms and jobs of a Kernel.
#pragma once

#include "Lower/Arrays.h"

namespace gradfuse::codegen {

using ArrayList = llvm::SmallVector<Array, 2>;

/// The tensors of a launch, as far as its code depends on them.
struct Signature {
  Types inputs, outputs;
  /// For each input and then each output, its argument. Tensors in one buffer share an argument.
  llvm::SmallVector<std::size_t> arguments;
  bool operator==(const Signature &) const = default;
};

/// Refuses tensors that the operation cannot take or give.
Kernel lowerKernel(const Operation &operation, const Signature &signature);

/// One primitive on arrays in their logical shapes.
struct Primitive {
  Op op;
  const Attrs &attrs;
  llvm::ArrayRef<Array> operands;
  llvm::ArrayRef<Type> results;

  const Array &operator[](std::size_t index) const { return operands[index]; }
  const Type &result() const { return results.front(); }
};

// Each takes the ops of its family, and gives nothing for the others.
ArrayList lowerMovement(Arrays &arrays, const Primitive &primitive);
ArrayList lowerIndexing(Arrays &arrays, const Primitive &primitive);
ArrayList lowerReduction(Arrays &arrays, const Primitive &primitive);
ArrayList lowerMatMul(Arrays &arrays, const Primitive &primitive);
ArrayList lowerConvolution(Arrays &arrays, const Primitive &primitive);
ArrayList lowerPool(Arrays &arrays, const Primitive &primitive);

/// [B,M,K] times [B,K,N].
Array batchProduct(Arrays &arrays, const Array &a, const Array &b);
/// The dtype in which a product of the primitive's operands is summed.
DType productDType(const Primitive &primitive);
/// The least of `positions` along the axes at which `x` equals `extreme` or is NaN.
Array firstPositionOf(Arrays &arrays, const Array &extreme, const Array &x, const Array &positions,
                      IntsRef axes);

} // namespace gradfuse::codegen
