#pragma once

#include "gradfuse/IR/Graph.h"

#include <random>

namespace gradfuse::test {

/// Gives the same numbers with every standard library, which its distributions do not.
class Dice {
public:
  explicit Dice(std::uint64_t seed) : generator_(seed) {}

  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(generator_() % bound); }
  bool oneIn(std::int64_t chances) { return below(chances) == 0; }
  /// From -1 to 1.
  double number() { return static_cast<double>(below(2'000'001)) / 1e6 - 1; }
  template <class T> T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

private:
  std::mt19937_64 generator_;
};

/// A parameter whose name starts with this must be from 1 to 2.
inline constexpr const char *positivePrefix = "positive";

/// A float32 graph whose values stay finite and near 1 for parameters from -1 to 1. A smooth one
/// has no kinks and no comparisons, at which rounding to float16 could choose another branch.
Graph randomGraph(Dice &dice, bool smooth);

} // namespace gradfuse::test
