#pragma once

#include <cstdint>
#include <vector>

namespace gradfuse {

/// Folds one more word into a hash. It is for tables only, and may differ between runs.
inline std::uint64_t mixHash(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 29);
}

/// Finds equal things that are stored elsewhere, by their numbers there.
class HashIndex {
public:
  explicit HashIndex(std::size_t expected = 0) {
    if (expected > 0)
      resize(2 * expected);
  }

  /// The number with that hash which `isEqual` accepts. If there is none, adds `fresh` and returns
  /// it.
  template <class IsEqual>
  std::uint32_t findOrAdd(std::uint64_t hash, std::uint32_t fresh, IsEqual isEqual) {
    if (2 * count_ >= slots_.size())
      resize(2 * slots_.size());
    const auto tag = static_cast<std::uint32_t>(mixHash(hash, 0) >> 16);
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = tag & mask;
    for (; slots_[at].number != vacant; at = (at + 1) & mask)
      if (slots_[at].tag == tag && isEqual(slots_[at].number))
        return slots_[at].number;
    slots_[at] = {tag, fresh};
    ++count_;
    return fresh;
  }

private:
  static constexpr std::uint32_t vacant = UINT32_MAX;
  struct Slot {
    std::uint32_t tag = 0, number = vacant;
  };

  void resize(std::size_t leastSlots);

  std::vector<Slot> slots_;
  std::size_t count_ = 0;
};

} // namespace gradfuse
