#pragma once

#include "Budget/Timeline.h"

namespace gradfuse::budget {

/// A way to free a content in one slot: to cut it there, with the contents that its repeat needs
/// and that would otherwise have to be kept for it.
struct Move {
  /// The one that is freed comes first.
  Values contents;
  /// An estimate. It is a little higher for a move that joins long chains of repeats.
  double secondsPerByte;
  /// Where the repeats that it adds or reads lie, or would lie. Moves that share none of these
  /// slots leave each other's estimates true.
  std::vector<Step> slots;
};

/// A move for each content that only waits in `slot`, the cheapest first.
std::vector<Move> movesAt(Step slot, const Timeline &timeline, const Replay &replay);

} // namespace gradfuse::budget
