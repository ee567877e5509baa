#pragma once

#include "gradfuse/IR/Builder.h"

#include <llvm/ADT/DenseMap.h>

namespace gradfuse::autodiff {

/// The gradients that the users of each value have contributed so far.
///
/// The gradient of a slice or gather is a small part among zeros, and a loop that reads x[t] gives
/// one for each step. Such parts are collected until together they are as large as x, and are then
/// placed at once. So memory and traffic grow with the parts, not with their number times x.
class GradientSums {
public:
  explicit GradientSums(Builder &build) : build_(build), terms_(build.graph()) {}

  void add(ValueId value, ValueId gradient);
  /// The sum of the value's gradients, or null if it has none.
  ValueId total(ValueId value);

private:
  struct Parts {
    Values gradients;
    /// How many of their elements are not known to be zero.
    std::int64_t elements = 0;
  };

  void placeParts(ValueId value);

  Builder &build_;
  ValueTable<llvm::SmallVector<ValueId, 2>> terms_;
  llvm::DenseMap<std::uint32_t, Parts> parts_;
};

} // namespace gradfuse::autodiff
