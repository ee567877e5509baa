#pragma once

#include "gradfuse/IR/Window.h"

#include <vector>

namespace gradfuse::kernels {

/// For each cell of a sliding window and each of its stops, the position that it reads in one
/// channel of the input. All are row-major, over any number of spatial axes.
class Taps {
public:
  /// Both are negative. An overhang lies beyond the padding, where ceil_mode lets a window reach.
  static constexpr std::int64_t padding = -1, overhang = -2;

  /// The shapes are [N,C,spatial...].
  Taps(const Window &window, IntsRef input, IntsRef output);

  std::int64_t at(std::int64_t cell, std::int64_t stop) const {
    return positions_[cell * stops + stop];
  }

  std::int64_t cells = 1;
  std::int64_t stops = 1;
  /// The size of one channel of the input.
  std::int64_t area = 1;

private:
  std::vector<std::int64_t> positions_{0};
};

} // namespace gradfuse::kernels
