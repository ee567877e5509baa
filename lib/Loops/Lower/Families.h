// The lowering of primitives, with one source file for each family of ops.
#pragma once

#include "gradfuse/Loops/Library.h"

namespace gradfuse::loops {

/// A primitive op applied to arrays, which have their logical shapes.
struct ArrayOp {
  Op op;
  const Attrs &attrs;
  llvm::ArrayRef<Array> operands;
  llvm::ArrayRef<Type> results;

  const Array &operator[](std::size_t index) const { return operands[index]; }
  const Type &result() const { return results.front(); }
};

// Each returns the results of an op of its family, and an empty list for any other op.
ArrayList lowerMovement(Arrays &arrays, const ArrayOp &primitive);
ArrayList lowerIndexing(Arrays &arrays, const ArrayOp &primitive);
ArrayList lowerReduction(Arrays &arrays, const ArrayOp &primitive);
ArrayList lowerPool(Arrays &arrays, const ArrayOp &primitive);

/// Hands a MatMul or a BatchMatMul to the library.
Array lowerProduct(Arrays &arrays, const ArrayOp &primitive, const Library &library);
/// Hands an op that has a convolutionForm() to the library.
Array lowerConvolution(Arrays &arrays, const ArrayOp &primitive, const Library &library);

/// Hands Attention or AttentionGrad to the library. Returns an empty list if that cannot take it.
ArrayList lowerAttention(Arrays &arrays, const ArrayOp &op, const Library &library);

/// Does a ScatterAdd without copying its weight. Returns false if its operands do not allow that.
bool addRowsInPlace(Arrays &arrays, llvm::ArrayRef<Array> operands, BufferId result);

/// Which elements an op keeps, from its attributes keep_prob, seed and stream.
DropoutDraw dropoutDrawOf(Arrays &arrays, const Attrs &attrs, const Array &step);

/// Along the axes, the least of `positions` at which `x` equals `extreme` or is NaN.
Array firstPositionOf(Arrays &arrays, const Array &extreme, const Array &x, const Array &positions,
                      IntsRef axes);

} // namespace gradfuse::loops
