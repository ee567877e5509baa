#include "Data/Schedule.h"

#include "gradfuse/Driver/Source.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Training/Training.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numbers>

namespace gradfuse {
namespace {

std::string scheduleFlags(std::optional<LrSchedule> kind, std::int64_t warmup,
                          std::int64_t stepsPerUpdate) {
  std::string flags;
  if (kind)
    flags = fmt::format("--lr-schedule={} ", kind == LrSchedule::Linear ? "linear" : "cosine");
  flags += fmt::format("--warmup={}", warmup);
  if (stepsPerUpdate > 1)
    flags += fmt::format(" under --accumulate={}", stepsPerUpdate);
  return flags;
}

} // namespace

Schedule::Schedule(const StepInterface &step, const GivenTensors &given, const StartingState &start,
                   bool isSameData, std::int64_t steps, const RunOptions &options,
                   const Diagnostics &diagnostics)
    : kind_(options.lrSchedule), warmup_(options.warmup.value_or(0)), steps_(steps) {
  readBaseRate(step, given);
  if (isFolder(options.path))
    stepsPerUpdate_ =
        std::max<std::int64_t>(readSourceOptions(options.path).training.accumulate.value_or(1), 1);
  if (stepsPerUpdate_ == 1 &&
      llvm::any_of(step.ports, [](const Port &port) { return port.name == cycleStepName; }))
    fail("a schedule counts updates, but this step comes from a dump that does not say how many "
         "steps it accumulates; compile the model or 00_import.ir");
  first_ = {scheduleFlags(kind_, warmup_, stepsPerUpdate_), 0, steps};

  const std::optional<SchedulePosition> &saved = start.schedule;
  const bool isSame = saved && saved->flags == first_.flags && isSameData;
  // A warm-up alone has no end, so it is never finished.
  if (saved && (saved->isUnfinished() || (isSame && !kind_))) {
    if (isSame) {
      resume(*saved, options);
      return;
    }
    diagnostics.warn(fmt::format(
        "a new schedule starts: the checkpoint's, which stopped after step {} of {}, had {}",
        saved->step, saved->steps, isSameData ? saved->flags : "other data"));
  }
  if (updates() == 0)
    fail("the schedule has no update: the run has {}, and the folder has --accumulate={}",
         plural(steps, "step"), stepsPerUpdate_);
  if (warmup_ >= updates())
    diagnostics.warn(
        fmt::format("the rate never reaches its peak: --warmup is {}, and the run has {}", warmup_,
                    plural(updates(), "update")));
}

void Schedule::readBaseRate(const StepInterface &step, const GivenTensors &given) {
  const std::string_view flag = kind_ ? "--lr-schedule" : "--warmup";
  const auto port = llvm::find_if(step.ports, [](const Port &each) {
    return each.name == rateName && each.role == Role::Input && each.type.elements() == 1 &&
           isFloat(each.type.dtype);
  });
  if (port == step.ports.end() || !step.trains())
    fail("{} needs a step that trains at the rate of its input '{}'; compile with --optimizer",
         flag, rateName);
  port_ = port - step.ports.begin();
  const Literal *rate = given.find(rateName);
  if (rate && rate->type().elements() != 1)
    fail("{} scales one learning rate, but {} gives '{}' as a list; use one or the other", flag,
         given.fileOf(rateName), rateName);
  // The Feed has refused an input that is neither given nor has a default.
  baseRate_ = (rate ? *rate : *port->initial).doubleAt(0);
}

void Schedule::resume(const SchedulePosition &saved, const RunOptions &options) {
  first_ = saved;
  const std::int64_t left = saved.steps - saved.step;
  if (!options.steps && !options.epochs && left > 0)
    steps_ = left;
  // A warm-up alone has no end to run past.
  if (!kind_)
    first_.steps = std::max(saved.steps, saved.step + steps_);
  else if (steps_ > left)
    fail("the checkpoint's schedule has {} left, but this run has {}; finish it with --steps={}",
         plural(left, "step"), steps_, left);
}

double Schedule::factorOf(std::int64_t update) const {
  if (update < warmup_)
    return static_cast<double>(update) / static_cast<double>(warmup_);
  if (!kind_)
    return 1;
  const auto span = static_cast<double>(std::max<std::int64_t>(updates() - warmup_, 1));
  if (kind_ == LrSchedule::Linear)
    return static_cast<double>(updates() - update) / span;
  return (1 + std::cos(std::numbers::pi * static_cast<double>(update - warmup_) / span)) / 2;
}

void Schedule::load(std::int64_t step, Executable &executable) const {
  const Type &type = executable.ports[port_].type;
  const double rate = baseRate_ * factorOf((first_.step + step) / stepsPerUpdate_);
  executable.set(port_, Literal::splat(type.dtype, type.shape, rate));
}

SchedulePosition Schedule::positionAfter(std::int64_t steps) const {
  return {first_.flags, first_.step + steps, first_.steps};
}

} // namespace gradfuse
