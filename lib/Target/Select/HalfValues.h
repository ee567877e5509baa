// Which float32 values --precision=bf16 keeps in bfloat16.
#pragma once

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Builder.h"

#include <llvm/ADT/DenseMap.h>

namespace gradfuse::target {

/// The values that end in an output or an update with little done to them, as a weight's gradient
/// does. They stay float32.
ValueTable<bool> findFinalValues(const Graph &graph);

/// Whether only the sum with a bias reads the product. Rounding both would double the error.
bool onlyGetsBias(const Graph &graph, const Uses &uses, ValueId product);

/// Rounds each activation that comes from products and has several readers, as one that the
/// backward pass needs has. Each reader widens it for itself, so it lies in memory as bfloat16.
/// PyTorch's autocast rounds these values too, and those between them.
void roundSharedActivations(Graph &graph, bool poolsInHalves);

/// Finds the bfloat16 value that a float32 one was widened from, and repeats on it the reshapes and
/// transposes between them.
class HalfFinder {
public:
  explicit HalfFinder(Builder &builder) : builder_(builder) {}

  /// Returns `value` itself if there is no such value.
  Expr operator()(Expr value);

private:
  Builder &builder_;
  llvm::DenseMap<std::uint32_t, ValueId> halves_;
};

} // namespace gradfuse::target
