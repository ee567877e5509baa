#pragma once

#include "Budget/Moves.h"

namespace gradfuse::budget {

/// Finds ever lower peaks, each time by the move that is cheapest for the bytes that it frees at
/// the peak. It knows no budget, so every budget sees the same sequence. Its work is bounded.
class Search {
public:
  explicit Search(const Timeline &timeline);

  /// A replay whose peak is half a percent below the last one's, or else the lowest that is left.
  std::optional<Replay> next();

private:
  /// Goes on to a lower peak than all before, and returns false if it finds none.
  bool lowerPeak();
  Replay replay(Cuts cuts);
  bool tryMoves(Step slot, llvm::ArrayRef<Move> moves);
  bool cutAt(Step slot);
  bool splitRepeatsAt(Step slot);

  const Timeline &timeline_;
  std::int64_t replaysLeft_;
  Replay current_;
  /// Contents whose move has failed, and those that stay kept for good.
  ValueTable<bool> hasFailed_, isPinned_;
};

/// Later moves can make an earlier one needless. This undoes each repeat, the slowest first,
/// without which the peak is still at most `limit`.
Replay withoutNeedlessRepeats(const Timeline &timeline, Replay replay, std::int64_t limit);

} // namespace gradfuse::budget
