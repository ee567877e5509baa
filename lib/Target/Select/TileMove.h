#pragma once

#include "gradfuse/IR/Analysis.h"

namespace gradfuse::target {

/// A Transpose and the Reshapes around it, done directly on a FRACTAL_NZ buffer. Splitting a
/// transformer's heads, for one, only reorders whole 16x16 tiles, and needs no TransData.
struct TileMove {
  /// Null where there is no Reshape.
  const Node *before, *after;
  ValueId source, result;
  /// View the source's buffer as `shape`, and transpose that by `perm`.
  Shape shape{};
  Ints perm{};
};

/// Nothing if an end has padding in FRACTAL_NZ, or a dim cuts across its tiles. A Reshape that is
/// `taken` is left out.
std::optional<TileMove> findTileMove(const Graph &graph, const Uses &uses, const Node &transpose,
                                     const NodeTable<bool> &taken);

} // namespace gradfuse::target
