#include "Data/Epoch.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace gradfuse {

/// The standard fixes the generator's numbers, but not those of std::shuffle.
template <class Item>
static void shuffleItems(llvm::MutableArrayRef<Item> items, std::mt19937_64 &generator) {
  for (std::size_t left = items.size(); left > 1; --left)
    std::swap(items[left - 1], items[generator() % left]);
}

Ints sizesOfBatches(std::int64_t rows, IntsRef compiledSizes) {
  const std::int64_t largest = *std::max_element(compiledSizes.begin(), compiledSizes.end());
  // For each number of rows, the fewest batches that hold exactly so many, and the last of those.
  struct Cover {
    std::int64_t batches, last;
  };
  std::vector<std::optional<Cover>> covers(rows % largest + 1);
  covers[0] = Cover{0, 0};
  std::int64_t covered = 0;
  for (std::int64_t count = 1; count < std::ssize(covers); ++count) {
    for (const std::int64_t size : compiledSizes)
      if (size <= count && covers[count - size] &&
          (!covers[count] || covers[count - size]->batches + 1 < covers[count]->batches))
        covers[count] = Cover{covers[count - size]->batches + 1, size};
    covered = covers[count] ? count : covered;
  }
  Ints sizes(rows / largest, largest);
  for (; covered > 0; covered -= sizes.back())
    sizes.push_back(covers[covered]->last);
  llvm::sort(sizes, std::greater());
  return sizes;
}

std::vector<std::vector<std::int64_t>> batchesOfEpoch(std::int64_t epoch, std::int64_t rows,
                                                      IntsRef sizes, const RowOrder &order) {
  const std::int64_t seed = order.shuffleSeed.value_or(0);
  std::seed_seq words{seed, seed >> 32, epoch, epoch >> 32};
  std::mt19937_64 generator(words);
  std::vector<std::int64_t> ordered(rows);
  std::iota(ordered.begin(), ordered.end(), 0);
  if (order.shuffleSeed)
    shuffleItems<std::int64_t>(ordered, generator);

  // Rows that fit no batch stay unsorted, or the shortest would always be dropped.
  const std::int64_t fullBatches = rows / sizes.front();
  if (!order.lengths.empty()) {
    const auto isLonger = [&](auto a, auto b) { return order.lengths[a] > order.lengths[b]; };
    const std::int64_t taken = std::min(rows, std::reduce(sizes.begin(), sizes.end()));
    std::stable_sort(ordered.begin(), ordered.begin() + taken, isLonger);
  }
  std::vector<std::vector<std::int64_t>> batches;
  std::int64_t next = 0;
  for (const std::int64_t size : sizes)
    for (auto &batch = batches.emplace_back(); std::ssize(batch) < size; ++next)
      batch.push_back(ordered[next % rows]);
  if (order.shuffleSeed && !order.lengths.empty())
    shuffleItems(llvm::MutableArrayRef(batches.data(), fullBatches), generator);
  return batches;
}

} // namespace gradfuse
