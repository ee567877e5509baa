// What a code generator lets share a kernel. Fusion decides what pays, within these rules.
#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// An op that is fused by default from another `fusion_ops_level` on than Fusion would choose.
struct OpListing {
  Op op;
  int level;
};

struct FusionRules {
  /// Whether a kernel may hold the primitive, on operands of these lowered types.
  bool (*hasPrimitive)(const Operation &operation, llvm::ArrayRef<Type> operands);
  llvm::ArrayRef<OpListing> listings{};
  /// Whether all cores can add into the result of such a sum. Null if they never can.
  bool (*addsAtomically)(const Type &operand, IntsRef axes) = nullptr;
  /// Whether one launch can run several independent kernels side by side.
  bool hasParallelFusion = false;
};

} // namespace gradfuse
