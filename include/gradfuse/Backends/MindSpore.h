// What the back ends share under --codegen=akg, where AKG builds the fused kernels and MindSpore's
// operators run the other launches.
#pragma once

#include "gradfuse/Target/Passes.h"

namespace gradfuse::target {

/// The operators of MindSpore 2.7.
const VendorLibrary &mindSporeLibrary();

/// Adds the size of its axis to each negative index, which AKG and most of MindSpore's kernels
/// would take for one that is out of range.
void wrapIndices(Graph &graph, const TargetContext &context);
/// The same for a device that computes on no 64-bit integer.
void wrapIndicesInInt32(Graph &graph, const TargetContext &context);
inline constexpr TargetPass wrapIndicesPass{
    "wrap-indices", "makes each index that counts from the end count from the start", wrapIndices};

/// What every process of AKG has against the kernel.
Objection commonObjectionTo(const KernelTraits &kernel);

/// Builds Expm1 or Erf from arithmetic, Exp and Select, as exactly as float32 allows. Returns
/// nothing for another op or a wider type.
Expr expandSpecialFunction(const Operation &operation, llvm::ArrayRef<Expr> operands);

} // namespace gradfuse::target
