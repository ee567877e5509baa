#include "Progress.h"

#include "gradfuse/Support/Error.h"

#include <cmath>
#include <cstdio>
#include <numeric>
#include <sys/ioctl.h>
#include <unistd.h>

namespace gradfuse::tool {

/// A line that wraps cannot be written over.
static std::size_t usableColumns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

std::string Progress::liveLine(const StepProgress &progress) const {
  std::string line = fmt::format("step {}/{}", progress.step, progress.steps);
  if (!recentLosses_.empty())
    line +=
        fmt::format("  mean loss {:.4g}", std::reduce(recentLosses_.begin(), recentLosses_.end()) /
                                              static_cast<double>(recentLosses_.size()));
  if (seconds_ > 0) {
    const double perStep = seconds_ / static_cast<double>(progress.step - 1);
    const double rate = static_cast<double>(progress.rows) / perStep;
    const std::int64_t left =
        std::llround(perStep * static_cast<double>(progress.steps - progress.step));
    line += fmt::format("  {:.{}f} rows/s  {}:{:02}:{:02} left", rate, rate < 100 ? 2 : 0,
                        left / 3600, left / 60 % 60, left % 60);
  }
  return line.substr(0, usableColumns());
}

void Progress::show(const StepProgress &progress) {
  constexpr std::size_t lossesInMean = 100;
  const double lap = stopwatch_.lap();
  seconds_ += progress.step > 1 ? lap : 0;
  silentSeconds_ += lap;
  if (progress.loss && std::isfinite(*progress.loss))
    recentLosses_.push_back(*progress.loss);
  if (recentLosses_.size() > lossesInMean)
    recentLosses_.pop_front();

  const bool isDue = isLive_
                         ? silentSeconds_ > 0.1
                         : silentSeconds_ > 10 || progress.step % ceilDiv(progress.steps, 20) == 0;
  if (progress.steps == 1 || !(isDue || progress.step == 1 || progress.step == progress.steps))
    return;
  silentSeconds_ = 0;
  isLineOpen_ = isLive_;
  const std::string loss = progress.loss ? fmt::format("  loss {:.6g}", *progress.loss) : "";
  const std::string text = isLive_
                               ? "\r" + liveLine(progress) + "\x1b[K"
                               : fmt::format("step {}/{}{}\n", progress.step, progress.steps, loss);
  std::fputs(text.c_str(), stderr);
  if (progress.step == progress.steps)
    endLine();
}

void Progress::endLine() {
  if (std::exchange(isLineOpen_, false))
    std::fputs("\n", stderr);
}

} // namespace gradfuse::tool
