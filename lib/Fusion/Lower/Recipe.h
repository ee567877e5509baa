// A lowered body, with the way in which each of its primitives walks through memory.
#pragma once

#include "Lower/IndexMap.h"

#include "gradfuse/IR/Graph.h"

namespace gradfuse::fusion {

enum class Walk : std::uint8_t {
  Map,     ///< Computes an element from one element of each operand.
  Reduce,  ///< Runs over its operand, and accumulates.
  Fetch,   ///< Picks elements by a rule of its own, so its operands must be in memory.
  Product, ///< A matrix product: a Fetch that is too costly to repeat.
  Crop,    ///< Runs over its operand and cuts or adds padding, so its result goes to memory.
  Store,   ///< Copies its first operand into the buffer of its second.
};

struct Primitive {
  Walk walk = Walk::Map;
  /// The primitive's node in the recipe's body; null for a Store.
  const Node *node = nullptr;
  /// The iterations of its own loop nest.
  std::int64_t extent = 1;
  const Type *type = nullptr;
  llvm::SmallVector<const Type *, 2> operandTypes{};
  /// The maps from the primitive's own nest to its operands. A Fetch or Product has none, and a
  /// Store has one for its first operand only.
  llvm::SmallVector<IndexMap, 2> operandMaps{};
  IndexMap resultMap{};

  bool is(Op op) const { return node != nullptr && node->op == op; }
  bool onlyCopies() const { return walk == Walk::Store || is(Op::TensorMove); }
};

struct Recipe {
  Region body;
  /// A primitive for each node that is neither a constant, a view nor an assignment, in order.
  std::vector<Primitive> primitives{};
  /// For each output, the Store to use if that output is written in place.
  std::vector<Primitive> stores{};
};

/// Returns nothing if no Walk describes some op of the body.
std::optional<Recipe> makeRecipe(Region body);

/// The bytes of `operand` that the op reads: an op that picks elements reads no more than it gives.
std::int64_t bytesRead(Op op, std::size_t operand, std::int64_t operandBytes,
                       std::int64_t resultBytes);

} // namespace gradfuse::fusion
