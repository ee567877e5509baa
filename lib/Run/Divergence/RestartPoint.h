// A step overwrites the weights that it read. So to examine a step that has diverged, the run goes
// back to a point before it, and repeats the steps in between, which give the same bits again.
#pragma once

#include "Executable.h"
#include "gradfuse/Support/Stopwatch.h"

#include <functional>

namespace gradfuse {

class RestartPoint {
public:
  /// `readStart` reads the weights and state of the first step again.
  explicit RestartPoint(std::function<LiteralMap()> readStart) : read_(std::move(readStart)) {}

  /// How many steps of the run lie before the point.
  std::int64_t steps() const { return steps_; }
  LiteralMap values() const { return read_(); }

  /// Moves the point to a checkpoint that was just saved. It stays mapped, but is not read.
  void moveTo(const std::string &checkpoint, std::int64_t steps);
  /// Now and then moves the point to the present, by way of a nameless temporary file. That takes
  /// no memory and under a hundredth of the time, and bounds the steps to repeat.
  void advance(const Executable &executable, std::int64_t steps);

private:
  std::function<LiteralMap()> read_;
  std::int64_t steps_ = 0;
  Stopwatch stopwatch_;
  double age_ = 0;
};

} // namespace gradfuse
