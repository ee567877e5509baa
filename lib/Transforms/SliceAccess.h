// Reads and writes of a part of a tensor whose place is known at compile time.
#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse {

/// The elements from `begin` up to `end` on each axis.
struct Box {
  Ints begin, end;

  static Box whole(const Shape &shape) { return {Ints(shape.size(), 0), shape}; }
  Shape shape() const;
  /// The same elements after a Transpose.
  Box permuted(IntsRef perm) const;
  bool operator==(const Box &) const = default;
};

/// What the node reads, if it is a slice without gaps that is not empty.
std::optional<Box> boxOfSlice(const Node &node);

/// The elements of x in the box.
Expr crop(Expr x, const Box &box);

/// A node whose result is one of its operands, the target, with other elements in a box. The box
/// may also lie just beyond one end of the target, which then grows.
struct SliceWrite {
  ValueId target;
  /// Where the new elements lie in the result.
  Box box;
  /// Holds the new elements in row-major order, unless it `broadcasts` to the whole result.
  ValueId source;
  bool broadcasts = false;
  /// Whether the new elements are added to the old ones.
  bool adds = false;
};

/// Knows how exporters spell `y[t] = v`: as a Concat of slices, as a scatter with constant indices,
/// and as a Select with a constant mask. Also takes `y = cat([y, v])`.
std::optional<SliceWrite> asSliceWrite(const Graph &graph, const Node &node);

} // namespace gradfuse
