#pragma once

#include "Table/OpTable.h"

namespace gradfuse::target {

/// Traces each value back through in-place writes, Cast, TransData, Transpose and views.
class Origins {
public:
  /// `table` may declare more in-place writes than the ops have.
  Origins(const Graph &graph, const OpTable &table);

  Refs refsOf(const Node &node) const;

  /// The value itself if it comes from anything else.
  ValueId operator[](ValueId value) const { return traces_[value].origin; }
  /// The last node on the way that moved elements to other indices, or null.
  const Node *lastMove(ValueId value) const { return traces_[value].lastMove; }
  /// Whether no node on the way made a copy.
  bool sharesBuffer(ValueId value) const { return !traces_[value].copied; }

private:
  struct Trace {
    ValueId origin{};
    const Node *lastMove = nullptr;
    bool copied = false;
  };

  const Graph &graph_;
  const OpTable &table_;
  ValueTable<Trace> traces_;
};

} // namespace gradfuse::target
