// Placing buffers optimally is NP-hard. A sweep through time takes n log n and always runs. While
// a budget of work lasts, first fit then tries other orders of placement.
#include "gradfuse/Plan/Plan.h"

#include <llvm/ADT/STLExtras.h>

#include <array>
#include <map>
#include <numeric>
#include <set>

namespace gradfuse {

namespace {

using Lifetimes = llvm::ArrayRef<Lifetime>;
using BufferOrder = std::vector<std::uint32_t>;

template <class Key> BufferOrder orderBuffersBy(Lifetimes buffers, Key key) {
  BufferOrder order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) {
    return key(buffers[a]) < key(buffers[b]);
  });
  return order;
}

/// The gaps of an arena that grows when none fits.
class FreeList {
public:
  std::int64_t size() const { return size_; }

  std::int64_t take(std::int64_t bytes) {
    auto gap = bySize_.lower_bound({bytes, 0});
    if (gap == bySize_.end()) {
      const bool endIsFree =
          !byOffset_.empty() && byOffset_.rbegin()->first + byOffset_.rbegin()->second == size_;
      const std::int64_t growth = bytes - (endIsFree ? byOffset_.rbegin()->second : 0);
      give(std::exchange(size_, size_ + growth), growth);
      gap = bySize_.lower_bound({bytes, 0});
    }
    const std::int64_t offset = gap->second;
    const std::int64_t rest = remove(offset) - bytes;
    give(offset + bytes, rest);
    return offset;
  }

  void give(std::int64_t offset, std::int64_t bytes) {
    if (bytes == 0)
      return;
    if (byOffset_.contains(offset + bytes))
      bytes += remove(offset + bytes);
    if (auto below = byOffset_.lower_bound(offset); below != byOffset_.begin()) {
      if (--below; below->first + below->second == offset) {
        offset = below->first;
        bytes += remove(offset);
      }
    }
    byOffset_.emplace(offset, bytes);
    bySize_.emplace(bytes, offset);
  }

private:
  std::int64_t remove(std::int64_t offset) {
    const std::int64_t bytes = byOffset_.extract(offset).mapped();
    bySize_.erase({bytes, offset});
    return bytes;
  }

  std::map<std::int64_t, std::int64_t> byOffset_;
  std::set<std::pair<std::int64_t, std::int64_t>> bySize_;
  std::int64_t size_ = 0;
};

ArenaPlan sweepThroughTime(Lifetimes buffers) {
  ArenaPlan plan{std::vector<std::int64_t>(buffers.size())};
  const BufferOrder ends = orderBuffersBy(buffers, [](const Lifetime &each) { return each.last; });
  auto ending = ends.begin();
  FreeList arena;
  std::int64_t live = 0;
  for (const std::uint32_t index :
       orderBuffersBy(buffers, [](const Lifetime &each) { return each.first; })) {
    for (; buffers[*ending].last < buffers[index].first; ++ending) {
      arena.give(plan.offsets[*ending], buffers[*ending].bytes);
      live -= buffers[*ending].bytes;
    }
    if (buffers[index].bytes > 0)
      plan.offsets[index] = arena.take(buffers[index].bytes);
    live += buffers[index].bytes;
    plan.peakLiveBytes = std::max(plan.peakLiveBytes, live);
  }
  plan.bytes = arena.size();
  return plan;
}

/// Gives each buffer in turn the lowest offset at which it fits. Quadratic.
ArenaPlan placeFirstFit(Lifetimes buffers, const BufferOrder &order) {
  struct Placed {
    std::int64_t offset;
    Lifetime buffer;
  };
  std::vector<Placed> byOffset;
  ArenaPlan plan{std::vector<std::int64_t>(buffers.size())};
  for (const std::uint32_t index : order) {
    const Lifetime &buffer = buffers[index];
    std::int64_t offset = 0;
    for (const Placed &other : byOffset) {
      if (other.offset >= offset + buffer.bytes)
        break;
      if (other.buffer.first <= buffer.last && buffer.first <= other.buffer.last)
        offset = std::max(offset, other.offset + other.buffer.bytes);
    }
    byOffset.insert(llvm::partition_point(
                        byOffset, [&](const Placed &other) { return other.offset <= offset; }),
                    {offset, buffer});
    plan.offsets[index] = offset;
    plan.bytes = std::max(plan.bytes, offset + buffer.bytes);
  }
  return plan;
}

/// Moves each buffer that ends above `bound` halfway to the front, where it has more choice.
void promoteOverhanging(Lifetimes buffers, const ArenaPlan &plan, std::int64_t bound,
                        BufferOrder &order) {
  for (auto entry = order.begin(); entry != order.end(); ++entry)
    if (plan.offsets[*entry] + buffers[*entry].bytes > bound)
      std::rotate(order.begin() + (entry - order.begin()) / 2, entry, entry + 1);
}

} // namespace

ArenaPlan planArena(Lifetimes buffers) {
  constexpr std::size_t workBudget = 30'000'000;
  constexpr std::size_t mostRounds = 600;
  ArenaPlan best = sweepThroughTime(buffers);
  const std::int64_t peak = best.peakLiveBytes;
  const std::int64_t goodEnough = peak + peak / 100;
  const std::size_t rounds =
      std::min(mostRounds, workBudget / (buffers.size() * buffers.size() + 1));
  if (rounds == 0 || best.bytes <= goodEnough)
    return best;

  const auto span = [](const Lifetime &each) {
    return static_cast<double>(each.last - each.first + 1);
  };
  std::array orders{
      orderBuffersBy(buffers,
                     [&](const Lifetime &each) { return std::pair(-each.bytes, -span(each)); }),
      orderBuffersBy(buffers,
                     [&](const Lifetime &each) { return std::pair(-span(each), -each.bytes); }),
      orderBuffersBy(buffers, [&](const Lifetime &each) { return -span(each) * each.bytes; })};
  for (std::size_t round = 0; round < rounds && best.bytes > goodEnough; ++round) {
    BufferOrder &order = orders[round % orders.size()];
    ArenaPlan plan = placeFirstFit(buffers, order);
    promoteOverhanging(buffers, plan, goodEnough, order);
    if (plan.bytes < best.bytes)
      best = std::move(plan);
  }
  best.peakLiveBytes = peak;
  return best;
}

} // namespace gradfuse
