#include "Budget/Search.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <set>

namespace gradfuse::budget {
namespace {

/// The search may visit so many launches in all, and always gets a few replays.
constexpr std::int64_t mostVisits = 10'000'000, fewestReplays = 100;

std::int64_t replaysFor(const Timeline &timeline) {
  return std::max(fewestReplays, mostVisits / (std::ssize(timeline.launches) + 1));
}

/// Several slots may reach the peak, and a move need only lower one of them.
std::pair<std::int64_t, std::int64_t> heightOf(const Replay &replay) {
  return {replay.peakBytes, llvm::count(replay.liveBytes, replay.peakBytes)};
}

std::int64_t peakFrom(Step slot, const Replay &replay) {
  return *std::max_element(replay.liveBytes.begin() + slot, replay.liveBytes.end());
}

/// Up to `count` of the first moves, none of which shares a slot with another.
std::vector<Move> independentMoves(llvm::ArrayRef<Move> moves, std::size_t count) {
  std::vector<Move> chosen;
  std::set<Step> taken;
  for (const Move &move : moves.take_front(4 * count)) {
    if (chosen.size() < count &&
        llvm::none_of(move.slots, [&](Step slot) { return taken.contains(slot); })) {
      taken.insert(move.slots.begin(), move.slots.end());
      chosen.push_back(move);
    }
  }
  return chosen;
}

Cuts keeping(ValuesRef contents, Cuts cuts) {
  for (const ValueId content : contents)
    cuts[content] = never;
  return cuts;
}

} // namespace

Search::Search(const Timeline &timeline)
    : timeline_(timeline), replaysLeft_(replaysFor(timeline)),
      current_(timeline, Cuts(timeline.graph, never)), hasFailed_(timeline.graph),
      isPinned_(timeline.graph) {}

Replay Search::replay(Cuts cuts) {
  --replaysLeft_;
  return {timeline_, std::move(cuts)};
}

std::optional<Replay> Search::next() {
  const std::int64_t wanted = current_.peakBytes - current_.peakBytes / 200;
  std::optional<Replay> found;
  while (!found || found->peakBytes > wanted) {
    if (!lowerPeak()) {
      replaysLeft_ = 0;
      break;
    }
    found = current_;
  }
  return found;
}

bool Search::lowerPeak() {
  constexpr int mostSplits = 16;
  const std::int64_t lowest = current_.peakBytes;
  for (int splits = 0; lowest > 0 && replaysLeft_ > 0 && splits < mostSplits;) {
    const auto slot = static_cast<Step>(llvm::find(current_.liveBytes, current_.peakBytes) -
                                        current_.liveBytes.begin());
    if (!cutAt(slot)) {
      if (!splitRepeatsAt(slot))
        return false;
      ++splits;
    }
    if (current_.peakBytes < lowest)
      return true;
  }
  return false;
}

bool Search::tryMoves(Step slot, llvm::ArrayRef<Move> moves) {
  Cuts cuts = current_.cuts;
  for (const Move &move : moves)
    for (const ValueId content : move.contents)
      cuts[content] = std::min(cuts[content], slot);
  Replay tried = replay(std::move(cuts));
  if (heightOf(tried) >= heightOf(current_))
    return false;
  current_ = std::move(tried);
  return true;
}

bool Search::cutAt(Step slot) {
  std::vector<Move> moves = movesAt(slot, timeline_, current_);
  llvm::erase_if(moves, [&](const Move &move) {
    return llvm::any_of(move.contents, [&](ValueId content) { return isPinned_[content]; });
  });
  std::stable_partition(moves.begin(), moves.end(),
                        [&](const Move &move) { return !hasFailed_[move.contents.front()]; });
  // A large graph gets few replays, so each must try many moves.
  const std::vector<Move> batch =
      independentMoves(moves, 1 + 4 * timeline_.launches.size() / replaysFor(timeline_));
  for (std::size_t count = batch.size(); count > 1; count /= 2)
    if (tryMoves(slot, llvm::ArrayRef<Move>(batch).take_front(count)))
      return true;
  for (const Move &move : moves) {
    if (replaysLeft_ <= 0)
      break;
    if (tryMoves(slot, move))
      return true;
    hasFailed_[move.contents.front()] = true;
  }
  return false;
}

/// A repeat that needs other repeats draws them forward, until a chain of them is itself the peak.
/// Keeping one content in its middle splits the chain, though earlier slots then hold more.
bool Search::splitRepeatsAt(Step slot) {
  std::optional<Replay> best;
  Values kept;
  std::int64_t lowest = current_.peakBytes;
  std::vector<Step> chain;
  for (const Replay::Event event : current_.events)
    if (event.isRepeat() && event.slot == slot)
      chain.push_back(event.step);
  constexpr std::size_t mostTried = 32;
  for (std::size_t at = 0; at < chain.size(); at += 1 + chain.size() / mostTried) {
    const Values &results = timeline_.launches[chain[at]].results;
    std::int64_t bytes = 0;
    for (const ValueId result : results)
      if (current_.cuts[result] != never)
        bytes += timeline_.contents[result].bytes;
    Replay tried = replay(keeping(results, current_.cuts));
    if (const std::int64_t height = peakFrom(slot, tried) + bytes; height < lowest) {
      lowest = height;
      kept = results;
      best = std::move(tried);
    }
  }
  if (!best)
    return false;
  current_ = std::move(*best);
  for (const ValueId content : kept)
    isPinned_[content] = true;
  hasFailed_ = ValueTable<bool>(timeline_.graph);
  return true;
}

Replay withoutNeedlessRepeats(const Timeline &timeline, Replay replay, std::int64_t limit) {
  std::vector<Step> steps;
  for (const Replay::Event event : replay.events)
    if (event.isRepeat())
      steps.push_back(event.step);
  llvm::stable_sort(steps, [&](Step a, Step b) {
    return timeline.launches[a].seconds > timeline.launches[b].seconds;
  });
  steps.resize(std::min<std::size_t>(steps.size(), replaysFor(timeline) / 8));
  for (const Step step : steps)
    if (Replay tried(timeline, keeping(timeline.launches[step].results, replay.cuts));
        tried.peakBytes <= limit)
      replay = std::move(tried);
  return replay;
}

} // namespace gradfuse::budget
