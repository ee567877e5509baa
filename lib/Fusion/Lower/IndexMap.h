#pragma once

#include "gradfuse/IR/Type.h"

#include <optional>

namespace gradfuse::fusion {

/// Maps a row-major position in a loop nest to a row-major position in a tensor.
///
/// The tensor's position is written in mixed radix, and each digit is a run of the nest's
/// position: `position / stride % size`. Broadcasting leaves runs out and transposing reorders
/// them. Adjacent runs are joined, so a reshape changes nothing and equal maps compare equal.
class IndexMap {
public:
  struct Run {
    std::int64_t stride, size;
    bool operator==(const Run &) const = default;
  };

  /// The map to a tensor of one element.
  IndexMap() = default;
  static IndexMap identity(std::int64_t count);
  /// A nest over `shape`, and a tensor that has the given axes of it, in that order.
  static IndexMap ofAxes(IntsRef shape, IntsRef axes);
  /// A nest over `shape`, and a tensor that broadcasts to it.
  static IndexMap ofBroadcast(IntsRef shape, IntsRef tensor);

  /// The digits of the tensor's position, the most significant first.
  llvm::ArrayRef<Run> runs() const { return runs_; }
  /// The number of the tensor's elements.
  std::int64_t count() const;
  /// Whether the tensor follows the innermost loops in their order.
  bool isIdentity() const { return runs_.size() == 1 && runs_[0].stride == 1; }
  /// This map, followed by one whose nest runs over this map's tensor. Nothing if the two cut an
  /// axis in ways that no loop nest has in common.
  std::optional<IndexMap> then(const IndexMap &next) const;
  /// The map back. This map must reach each element exactly once.
  IndexMap inverse() const;
  /// The iterations of the loops that both tensors vary with.
  std::int64_t sharedCount(const IndexMap &other) const;
  /// Whether the tensor varies with every loop that the other one varies with.
  bool covers(const IndexMap &other) const { return sharedCount(other) == other.count(); }

  bool operator==(const IndexMap &) const = default;

private:
  void append(Run run);

  llvm::SmallVector<Run, 3> runs_;
};

} // namespace gradfuse::fusion
