#pragma once

#include "Budget/Timeline.h"

namespace gradfuse::budget {

/// A way to free a content in one slot: to cut it there, with the contents that its repeat needs
/// and that would otherwise have to be kept for it.
struct Move {
  /// The one that is freed comes first.
  Values contents;
  /// An estimate, which overlooks what the move does to other slots.
  double secondsPerByte;
};

/// A move for each content that only waits in `slot`, the cheapest first.
std::vector<Move> movesAt(Step slot, const Timeline &timeline, const Replay &replay);

} // namespace gradfuse::budget
