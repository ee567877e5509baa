#pragma once

#include "gradfuse/IR/Op.h"
#include "gradfuse/Support/Limits.h"

namespace gradfuse {

/// Bounds the time and memory that one import or one pass spends on constants. Work as small as
/// shape arithmetic is free, since the limit on nodes bounds it.
class FoldBudget {
public:
  explicit FoldBudget(std::int64_t cost = limits::foldingCost) : left_(static_cast<double>(cost)) {}

  /// As foldConstants, but nothing if the budget does not cover the work.
  std::optional<std::vector<Literal>> fold(const Operation &operation,
                                           llvm::ArrayRef<Literal> operands,
                                           std::int64_t maxResultElements);

  /// Pays for a constant that was computed.
  void keep(const Literal &constant);
  bool isOverdrawn() const { return left_ < 0; }

private:
  double left_;
};

} // namespace gradfuse
