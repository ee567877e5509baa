#include "Catch.h"
#include "gradfuse/Plan/Plan.h"

#include <random>

using namespace gradfuse;

TEST_CASE("buffers that are live together never overlap") {
  // The largest count is beyond the budget of first fit, so only the sweep places it.
  for (const int count : {0, 1, 40, 300, 6000}) {
    std::mt19937 random(count);
    std::vector<Lifetime> buffers;
    for (std::int64_t step = 0; step < count; ++step)
      buffers.push_back({static_cast<std::int64_t>(random() % 50) * 64, step,
                         step + static_cast<std::int64_t>(random() % 20)});
    const ArenaPlan plan = planArena(buffers);

    int faults = 0;
    std::int64_t peak = 0;
    for (int later = 0; later < count; ++later) {
      const std::int64_t start = plan.offsets[later];
      const std::int64_t end = start + buffers[later].bytes;
      faults += start % 64 != 0 || end > plan.bytes ? 1 : 0;
      std::int64_t live = buffers[later].bytes;
      for (int earlier = std::max(0, later - 20); earlier < later; ++earlier) {
        if (buffers[earlier].last < buffers[later].first)
          continue;
        live += buffers[earlier].bytes;
        const std::int64_t other = plan.offsets[earlier];
        faults += std::max(start, other) < std::min(end, other + buffers[earlier].bytes) ? 1 : 0;
      }
      peak = std::max(peak, live);
    }
    CHECK(faults == 0);
    CHECK(plan.peakLiveBytes == peak);
  }
}

TEST_CASE("a plan is found where placing in order of time leaves a hole") {
  // In order, the 2 lands above the hole that the first 1 leaves, and the arena is 4.
  CHECK(planArena({{1, 0, 0}, {1, 0, 1}, {2, 1, 1}}).bytes == 3);
}
