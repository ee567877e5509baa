#include "gradfuse/IR/HashIndex.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace gradfuse {

void HashIndex::resize(std::size_t leastSlots) {
  const std::size_t size = std::bit_ceil(std::max<std::size_t>(leastSlots, 16));
  for (const Slot &slot : std::exchange(slots_, std::vector<Slot>(size))) {
    if (slot.number == vacant)
      continue;
    std::size_t at = slot.tag & (size - 1);
    while (slots_[at].number != vacant)
      at = (at + 1) & (size - 1);
    slots_[at] = slot;
  }
}

} // namespace gradfuse
