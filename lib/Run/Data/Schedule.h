// --lr-schedule and --warmup: the learning rate of each update, as transformers' get_scheduler.
#pragma once

#include "Data/Checkpoint.h"

namespace gradfuse {

class Schedule {
public:
  static bool isAskedFor(const RunOptions &options) { return options.lrSchedule || options.warmup; }

  /// Goes on with the unfinished schedule of `start`, if that has the same flags and `isSameData`.
  /// Otherwise a new schedule spans `steps`, the length of the run.
  Schedule(const StepInterface &step, const GivenTensors &given, const StartingState &start,
           bool isSameData, std::int64_t steps, const RunOptions &options,
           const Diagnostics &diagnostics);

  /// The length of the run. By default, a resumed run makes the steps that are left.
  std::int64_t steps() const { return steps_; }
  /// Sets the input `lr` for a step, which counts from the first one of this run.
  void load(std::int64_t step, Executable &executable) const;
  SchedulePosition positionAfter(std::int64_t steps) const;

private:
  void readBaseRate(const StepInterface &step, const GivenTensors &given);
  void resume(const SchedulePosition &saved, const RunOptions &options);
  std::int64_t updates() const { return first_.steps / stepsPerUpdate_; }
  double factorOf(std::int64_t update) const;

  std::optional<LrSchedule> kind_;
  std::int64_t warmup_, steps_, stepsPerUpdate_ = 1;
  std::size_t port_ = 0;
  double baseRate_ = 0;
  SchedulePosition first_;
};

} // namespace gradfuse
