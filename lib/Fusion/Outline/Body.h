// Builds the body of a Fused node from the steps of a launch.
#pragma once

#include "Cluster/Kernels.h"
#include "Outline/BodyPool.h"
#include "Outline/Parts.h"

namespace gradfuse::fusion {

struct FusedKernel {
  Operation operation;
  /// The read behind each parameter. The zeroed buffer of an atomic sum comes last, and is not
  /// among these.
  llvm::SmallVector<Read, 4> operands{};
  llvm::SmallVector<TensorId, 4> results{};
  /// The result that accumulates atomically.
  std::optional<std::size_t> atomicResult{};
};

/// The kernel stores the results that `isNeeded`, and those that it writes in place. Returns
/// nothing if there are none.
std::optional<FusedKernel> buildKernel(Parts &parts, BodyPool &pool, const Kernels &kernels,
                                       KernelId launch,
                                       llvm::function_ref<bool(TensorId)> isNeeded);

/// A kernel without inputs that gives zeros.
Operation cleanKernel(BodyPool &pool, const Type &type);

} // namespace gradfuse::fusion
