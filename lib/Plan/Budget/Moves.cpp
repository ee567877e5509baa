#include "Budget/Moves.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace gradfuse::budget {
namespace {

class MoveFinder {
public:
  MoveFinder(Step slot, const Timeline &timeline, const Replay &replay)
      : slot_(slot), timeline_(timeline), replay_(replay), nextRead_(timeline.graph, never),
        lastRead_(timeline.graph), isKept_(timeline.graph),
        repeatedBytes_(timeline.launches.size()), seenBy_(timeline.graph),
        repeatedBy_(timeline.launches.size()) {
    for (const Replay::Event event : replay.events) {
      if (event.isRepeat())
        for (const ValueId result : timeline.launches[event.step].results)
          repeatedBytes_[event.slot] += timeline.contents[result].bytes;
      if (event.slot < slot) {
        for (const ValueId operand : timeline.launches[event.step].operands)
          lastRead_[operand] = event.slot;
        continue;
      }
      for (const ValueId operand : timeline.launches[event.step].operands) {
        if (timeline.sourceOf(operand, event.slot, replay.cuts) != Timeline::Source::Original)
          continue;
        nextRead_[operand] = std::min(nextRead_[operand], event.slot);
        isKept_[operand] = event.slot > slot;
      }
    }
    for (const Output &output : timeline.graph.outputs)
      isKept_[timeline.storage.content[output.value]] = true;
  }

  bool waits(ValueId content) const {
    return timeline_.contents[content].canBeCut && isKept_[content] && nextRead_[content] > slot_;
  }

  /// Walks back from the content, always through the largest operand that would have to be kept,
  /// and stops where the ratio was best.
  std::optional<Move> bestMoveFor(ValueId content) {
    constexpr std::size_t mostContents = 32;
    target_ = content;
    seconds_ = 0;
    freed_ = timeline_.contents[content].bytes;
    frontier_.clear();
    const std::int64_t mostGain = mostGainOf(content);
    slots_ = {nextRead_[content]};
    chainBytes_ = repeatedBytes_[nextRead_[content]];
    Move move{{}, HUGE_VAL, {}};
    std::size_t bestCount = 0;
    for (;;) {
      move.contents.push_back(content);
      repeatProducerOf(content);
      const double chain =
          static_cast<double>(chainBytes_) / static_cast<double>(replay_.peakBytes);
      const auto gain = static_cast<double>(std::clamp<std::int64_t>(freed_, 1, mostGain));
      if (const double ratio = seconds_ / gain * (1 + chain);
          freed_ > 0 && ratio < move.secondsPerByte) {
        move.secondsPerByte = ratio;
        bestCount = move.contents.size();
      }
      if (frontier_.empty() || move.contents.size() == mostContents)
        break;
      std::pop_heap(frontier_.begin(), frontier_.end());
      freed_ += frontier_.back().first;
      content = frontier_.back().second;
      frontier_.pop_back();
    }
    move.contents.resize(bestCount);
    move.slots = slots_;
    return bestCount > 0 ? std::optional(move) : std::nullopt;
  }

private:
  /// The content is still live where it is used, so the peak falls no lower than it is there.
  std::int64_t mostGainOf(ValueId content) const {
    const Step before = std::max(lastRead_[content], timeline_.contents[content].producer);
    const std::vector<std::int64_t> &live = replay_.liveBytes;
    return std::max<std::int64_t>(live[slot_] - std::max(live[before], live[nextRead_[content]]),
                                  1);
  }

  void repeatProducerOf(ValueId content) {
    const Step step = timeline_.contents[content].producer;
    if (replay_.repeats[step] != never || std::exchange(repeatedBy_[step], target_) == target_)
      return;
    seconds_ += timeline_.launches[step].seconds;
    for (const ValueId operand : timeline_.launches[step].operands)
      if (std::exchange(seenBy_[operand], target_) != target_)
        require(operand);
  }

  /// Charges the bytes that the repeat makes live in the slot.
  void require(ValueId operand) {
    const Timeline::Content &content = timeline_.contents[operand];
    const Timeline::Source source = timeline_.sourceOf(operand, nextRead_[target_], replay_.cuts);
    const bool isTemp = timeline_.storage.isTemp[timeline_.storage.buffer[operand]];
    if (source == Timeline::Source::Repeat) {
      if (const Step slot = replay_.repeats[content.producer];
          slot != never && !llvm::is_contained(slots_, slot)) {
        slots_.push_back(slot);
        chainBytes_ += repeatedBytes_[slot];
      }
      return;
    }
    if (waits(operand))
      slots_.push_back(nextRead_[operand]);
    if (source == Timeline::Source::Original && (isKept_[operand] || !isTemp))
      return;
    freed_ -= content.bytes;
    if (content.canBeCut) {
      frontier_.emplace_back(content.bytes, operand);
      std::push_heap(frontier_.begin(), frontier_.end());
    }
  }

  Step slot_;
  const Timeline &timeline_;
  const Replay &replay_;
  /// For the original of each content: its first read from the slot on, its last one before, and
  /// whether one follows the slot.
  ValueTable<Step> nextRead_, lastRead_;
  ValueTable<bool> isKept_;
  /// For each slot, what its repeats write.
  std::vector<std::int64_t> repeatedBytes_;

  // The walk for `target_`. The two tables hold the target of the walk that last came by.
  ValueId target_;
  ValueTable<ValueId> seenBy_;
  std::vector<ValueId> repeatedBy_;
  std::vector<Step> slots_;
  double seconds_ = 0;
  std::int64_t freed_ = 0, chainBytes_ = 0;
  /// A heap, by bytes.
  std::vector<std::pair<std::int64_t, ValueId>> frontier_;
};

} // namespace

std::vector<Move> movesAt(Step slot, const Timeline &timeline, const Replay &replay) {
  MoveFinder finder(slot, timeline, replay);
  std::vector<Move> moves;
  for (const Timeline::Launch &launch : std::span(timeline.launches).first(slot))
    for (const ValueId content : launch.results)
      if (finder.waits(content))
        if (std::optional<Move> move = finder.bestMoveFor(content))
          moves.push_back(std::move(*move));
  llvm::stable_sort(
      moves, [](const Move &a, const Move &b) { return a.secondsPerByte < b.secondsPerByte; });
  return moves;
}

} // namespace gradfuse::budget
