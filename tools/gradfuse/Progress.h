#pragma once

#include "gradfuse/Run/Run.h"
#include "gradfuse/Support/Stopwatch.h"

#include <deque>

namespace gradfuse::tool {

/// Shows on standard error how far a run has come: on a terminal in one live line, and else in a
/// line for the first step, for each twentieth of the run, and after ten silent seconds.
class Progress {
public:
  explicit Progress(bool isLive) : isLive_(isLive) {}
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() { endLine(); }

  void show(const StepProgress &progress);
  /// Leaves the live line standing, so that what follows starts below it.
  void endLine();

private:
  std::string liveLine(const StepProgress &progress) const;

  bool isLive_, isLineOpen_ = false;
  Stopwatch stopwatch_;
  /// The seconds since the first step ended, which is the slowest, and since the last line.
  double seconds_ = 0, silentSeconds_ = 0;
  std::deque<double> recentLosses_;
};

} // namespace gradfuse::tool
