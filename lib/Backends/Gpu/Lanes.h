// Lets instructions that need nothing from each other run side by side. Each lane is a stream while
// the step's graph is captured, and has scratch memory of its own.
#pragma once

#include "gradfuse/Backends/Source/Tables.h"

#include <array>

namespace gradfuse::cuda {

/// GF_LANE_COUNT.
inline constexpr std::size_t laneCount = 4;

/// MODEL_internal.h explains the fields.
struct Order {
  std::size_t lane = 0;
  std::array<std::int64_t, laneCount> awaited{};
};

struct Lanes {
  /// One for each instruction of each entry, or none if an entry has jumps.
  std::vector<Order> orders{};
  std::array<std::int64_t, laneCount> scratchBytes{};
};

/// Two instructions keep their order if one writes memory that the other uses. Cost: linear.
Lanes assignLanes(const codegen::Step &step);

} // namespace gradfuse::cuda
