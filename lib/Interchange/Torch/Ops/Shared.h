// What several families of ops use.
#pragma once

#include "Common/Sliding.h"
#include "Torch/Call.h"

namespace gradfuse::torch {

/// A tensor of rank 0 becomes a vector, so that it has the axis that PyTorch gives it.
inline Expr withAxis(Expr x) { return x.rank() == 0 ? reshape(x, {1}) : x; }

/// The ops that rank elements take no bools.
inline Expr asKeys(Expr x) { return x.dtype() == DType::Bool ? cast(x, DType::Int32) : x; }

/// Adds a batch axis to an image that has none.
Expr withBatch(Expr x, std::int64_t spatialRank);

/// The Maximum or Minimum of x and a bound, with the gradient that the file's PyTorch gives
/// `clamp`.
Expr clampAt(const Call &call, Op extremum, Expr x, Operand bound, bool isTensor = false);
Expr diagonalOf(const Call &call, Expr x, std::int64_t defaultAxis);

/// The forward ops, for their gradients. Each reads its settings from the call.
Expr convolve(const Call &call, Expr x, Expr filter, Expr bias);
Expr averagePoolOf(const Call &call, Expr x);
Expr embed(const Call &call, Expr table, Expr indices);

} // namespace gradfuse::torch
