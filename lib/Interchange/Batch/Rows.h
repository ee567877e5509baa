// Raises the batch of a graph that was imported for one row.
//
// A *row* is one example of the batch. A value of the one-row graph becomes a tensor of the same
// rank, in which one axis, the *host*, holds all rows. That is the tensor which an export at the
// full batch would have: [1,T,C] becomes [B,T,C], and [T,heads,D] becomes [T,B*heads,D].
#pragma once

#include "gradfuse/IR/Math.h"

namespace gradfuse::batching {

/// Where the rows lie: the host's dim, outer * inner, stands for [outer, rows, inner].
struct Place {
  std::int64_t axis = 0;
  std::int64_t inner = 1;
  bool operator==(const Place &) const = default;
};
using Places = llvm::SmallVector<Place, 2>;

/// A value of the one-row graph, for all rows at once.
class Rows {
public:
  Rows() = default;
  /// A value that is the same for all `count` rows, and so is held once.
  Rows(Expr value, std::int64_t count);
  /// `value` holds the rows at `place`. See isOnBatchAxis() for the flag.
  Rows(Expr value, std::int64_t count, Place place, bool isOnBatchAxis = false);

  Expr value() const { return value_; }
  bool isShared() const { return !place_; }
  Place place() const { return *place_; }
  /// Of one row. The rows of a scalar form a vector.
  const Shape &shape() const { return shape_; }
  std::int64_t rank() const { return std::ssize(shape_); }
  /// Whether the host is the model's own batch axis. Among neighbouring dims of 1 that is known
  /// only until a Reshape.
  bool isOnBatchAxis() const { return isOnBatchAxis_; }

  /// The places that movedTo() reaches without moving an element, the most natural first.
  Places hosts() const;
  /// The position at which a new axis could host the rows without moving an element.
  std::optional<std::int64_t> gap() const;
  /// The place at which each row is whole, and follows the one before.
  Place front() const { return {0, shape_.empty() ? 1 : shape_.front()}; }

  /// Repeats a shared value for each row.
  Rows movedTo(Place place) const;
  /// Reshapes each row.
  Rows reshaped(const Shape &shape) const;
  /// Puts dims of 1 first, as broadcasting does.
  Rows withRank(std::int64_t rank) const;
  /// Inserts a dim of 1, which becomes the host.
  Rows withOwnAxis(std::int64_t position) const;
  /// The same rows in another tensor of the same type, such as a region's parameter.
  Rows heldBy(Expr other) const;

private:
  /// How many elements of a row lie together before the next row's begin.
  std::int64_t run() const;
  Expr inRunsOf(std::int64_t run) const;

  Expr value_;
  std::int64_t count_ = 1;
  Shape shape_;
  std::optional<Place> place_;
  bool isOnBatchAxis_ = false;
};

using RowsList = llvm::SmallVector<Rows, 3>;

} // namespace gradfuse::batching
