#pragma once

#include "gradfuse/Target/OpTable.h"

namespace gradfuse::target {

/// A node that moves elements to other indices, or a run of Transposes taken as one.
struct Move {
  const Node *last = nullptr;
  /// What the first node reads.
  ValueId source{};
  /// Of all the Transposes together.
  Ints perm{};
  /// How many moves lead here from the origin, this one included.
  std::size_t depth = 1;
};

/// Traces each value back through in-place writes, Cast, TransData, Transpose and views.
class Origins {
public:
  /// `table` may declare more in-place writes than the ops have.
  Origins(const Graph &graph, const OpTable &table);

  Refs refsOf(const Node &node) const;

  /// Whether a trace leads from the node's result to its first operand.
  static bool leadsThrough(const Node &node);

  /// The value itself if it comes from anything else.
  ValueId operator[](ValueId value) const { return traces_[value].origin; }
  /// The last move on the way, or null.
  const Move *lastMove(ValueId value) const { return traces_[value].lastMove; }
  /// Whether no node on the way made a copy.
  bool sharesBuffer(ValueId value) const { return !traces_[value].copied; }

private:
  struct Trace {
    ValueId origin{};
    const Move *lastMove = nullptr;
    bool copied = false;
  };

  Move moveEndingAt(const Node &node) const;

  const Graph &graph_;
  const OpTable &table_;
  ValueTable<Trace> traces_;
  StableVector<Move> moves_;
};

} // namespace gradfuse::target
