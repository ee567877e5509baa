#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// Which values share memory. A view has the content of its operand, and an alias puts a new
/// content into the buffer of its origin.
struct Storage {
  explicit Storage(const Graph &graph);

  /// The value, not a view, whose bytes this value shows.
  ValueTable<ValueId> content;
  /// The first content of the value's buffer, which stands for that buffer.
  ValueTable<ValueId> buffer;
  /// For a content: the one that replaces it in its buffer, if any.
  ValueTable<ValueId> successor;
  /// For a buffer: whether it lies in the arena. Parameters and constants do not, nor do the
  /// outputs of the top-level graph, though the buffer that such an output is a view of does.
  ValueTable<bool> isTemp;
};

} // namespace gradfuse
