#include "gradfuse/Run/Run.h"

#include "Data/Destinations.h"
#include "Data/Schedule.h"
#include "Data/Validation.h"
#include "Divergence/Origin.h"
#include "Divergence/RestartPoint.h"
#include "Native/Profile.h"
#include "Review.h"
#include "StopRequest.h"
#include "Subject.h"
#include "gradfuse/Program/Profile.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <cmath>

namespace gradfuse {
namespace {

/// Training goes on where the checkpoint left these very data; all else starts at their top.
std::optional<DataPosition> startingPosition(const StepInterface &step, const Feed &feed,
                                             const std::optional<DataPosition> &saved) {
  const std::optional<std::uint64_t> data = step.trains() ? feed.fingerprint() : std::nullopt;
  if (!data)
    return std::nullopt;
  return saved && saved->fingerprint == *data ? saved : DataPosition{*data};
}

void writeOutputs(const Executable &executable, const Collector &collector,
                  const std::string &path) {
  LiteralMap results;
  for (std::size_t i = 0; i < executable.outputs.size(); ++i)
    if (executable.hasOutput(i))
      results.emplace(executable.outputs[i].first, executable.output(i));
  collector.finish(results);
  writeSafetensors(path, results);
}

double medianOf(std::vector<double> values) {
  llvm::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string describeRows(llvm::ArrayRef<std::int64_t> rows) {
  if (rows.size() > 2 && llvm::is_sorted(rows) &&
      rows.back() - rows.front() + 1 == std::ssize(rows))
    return fmt::format("rows {} to {}", rows.front(), rows.back());
  std::vector<std::string> numbers;
  for (const std::int64_t row : rows)
    numbers.push_back(std::to_string(row));
  return (rows.size() == 1 ? "row " : "rows ") + llvm::join(numbers, ", ");
}

/// Without a data set, a batch is the first dim of the first input.
std::int64_t rowsOfBatch(const StepInterface &step, const Batch &batch) {
  if (!batch.rows.empty())
    return std::ssize(batch.rows);
  for (const Port &port : step.ports)
    if (port.role == Role::Input && port.type.rank() > 0)
      return port.type.dim(0);
  return 1;
}

class Runner {
public:
  /// Checks all that can be checked before the executable, which may take long to build, is made.
  Runner(const RunOptions &options, const Diagnostics &diagnostics)
      : options_(options), diagnostics_(diagnostics), given_(options, diagnostics),
        subject_(options, given_, diagnostics), restart_([this] { return readStartAgain(); }) {
    const StepInterface step =
        options.evaluates ? evaluationOf(subject_.interface(), "--eval") : subject_.interface();
    given_.adoptUnnamedInput(step, diagnostics);
    const Feed &feed = feed_.emplace(step, given_, options, diagnostics);
    collector_.emplace(step, feed, options.collect);
    if (!options.validate.empty())
      validation_.emplace(step, options, diagnostics);
    else if (options.accuracy)
      accuracy_.emplace(step, feed, given_.tensors, options.collect);
    const StartingState start = readStartingState(step, given_, options.loadWeights, diagnostics);
    std::vector<std::string> read = given_.paths;
    llvm::append_range(read, subject_.paths());
    read.push_back(options.check);
    if (validation_)
      llvm::append_range(read, validation_->given().paths);
    checkDestinations(options, step, start, std::move(read));
    reviewInputs(step, feed, given_, options, diagnostics);
    warnIfScoredInTrainingMode(step, options, diagnostics);
    firstPosition_ = startingPosition(step, feed, start.position);
    planSteps(step, start);
    std::tie(summary_.engine, executable_) = subject_.start();
    setPorts(*executable_, start.values);
    executable_->select(step.selected);
  }

  RunSummary run(const std::function<void(const StepProgress &)> &onStep,
                 const std::function<void(const ValidationScore &)> &onScore) {
    const DivergenceWatch watch(*executable_);
    std::optional<StopRequest> stop(std::in_place);
    while (summary_.steps < steps_ && (summary_.steps == 0 || stop->signal() == 0)) {
      const Batch batch = makeStep();
      if (const std::optional<Divergence> divergence = watch.look()) {
        stop.reset();
        failAt(*divergence, batch);
      }
      if (onStep)
        onStep({summary_.steps, steps_, rowsOfBatch(*executable_, batch), summary_.loss});
      if (summary_.steps == steps_)
        break;
      keepProgress();
      if (validatesAfter(summary_.steps))
        validate(onScore);
    }
    summary_.stepsLeft = steps_ - summary_.steps;
    finish();
    summary_.signal = stop->signal();
    stop.reset();
    if (validation_ && summary_.signal == 0)
      validate(onScore);
    return summary_;
  }

private:
  void planSteps(const StepInterface &step, const StartingState &start) {
    steps_ = options_.steps.value_or(options_.epochs.value_or(1) * feed_->stepsPerEpoch());
    if (Schedule::isAskedFor(options_)) {
      const bool isSameData = firstPosition_ ? firstPosition_->step > 0 : !start.position;
      steps_ = schedule_.emplace(step, given_, start, isSameData, steps_, options_, diagnostics_)
                   .steps();
    } else if (step.trains() && start.schedule && start.schedule->isUnfinished()) {
      diagnostics_.warn(fmt::format("this run has no schedule, but the checkpoint stopped within "
                                    "one; to go on with it, give {}",
                                    start.schedule->flags));
    }
  }

  /// The position in the data of a step of this run.
  std::int64_t positionOf(std::int64_t step) const {
    return step + (firstPosition_ ? firstPosition_->step : 0);
  }

  /// The epoch that ends with so many steps of this run, or zero.
  std::int64_t epochEndedBy(std::int64_t steps) const {
    const std::int64_t length = feed_->stepsPerEpoch();
    const bool hasEpochs = feed_->rows() > 0 || options_.epochs;
    return hasEpochs && positionOf(steps) % length == 0 ? positionOf(steps) / length : 0;
  }

  bool validatesAfter(std::int64_t steps) const { return validation_ && epochEndedBy(steps) > 0; }

  void validate(const std::function<void(const ValidationScore &)> &onScore) {
    ValidationScore score = validation_->score(*executable_);
    score.step = summary_.steps;
    score.epoch = epochEndedBy(summary_.steps);
    if (onScore)
      onScore(score);
  }

  Batch loadBatch(std::int64_t step) {
    Batch batch = feed_->batchOf(positionOf(step));
    feed_->load(batch, positionOf(step), *executable_);
    if (schedule_)
      schedule_->load(step, *executable_);
    return batch;
  }

  Batch makeStep() {
    constexpr std::size_t mostTimes = 1 << 20;
    Batch batch = loadedAhead_ ? std::move(*loadedAhead_) : loadBatch(summary_.steps);
    loadedAhead_.reset();
    const std::int64_t next = summary_.steps + 1;
    const bool keepsEntry = next < steps_ && !validatesAfter(next) &&
                            feed_->batchOf(positionOf(next)).intake == batch.intake;
    if (summary_.steps == 0 && options_.checksGradients)
      summary_.checkedNodes = subject_.checkGradients(*executable_);
    Stopwatch stopwatch;
    if (summary_.steps == 0 && subject_.checker())
      summary_.checkError =
          subject_.checker()->step(*executable_, subject_.graph(executable_->selected));
    else if (keepsEntry)
      executable_->stepWhile([&] { loadedAhead_ = loadBatch(next); });
    else
      executable_->step();
    seconds_.resize(std::min(seconds_.size() + 1, mostTimes));
    seconds_[summary_.steps++ % mostTimes] = stopwatch.lap();
    collector_->add(*executable_, batch);
    if (accuracy_)
      accuracy_->add(*executable_, batch);
    if (const std::optional<std::size_t> loss = executable_->lossOutput())
      summary_.loss = executable_->output(*loss).doubleAt(0);
    return batch;
  }

  void save() {
    std::optional<DataPosition> position = firstPosition_;
    if (position)
      position->step += summary_.steps;
    std::optional<SchedulePosition> schedule;
    if (schedule_)
      schedule = schedule_->positionAfter(summary_.steps);
    saveWeights(*executable_, position, schedule, options_.saveWeights);
    savedSteps_ = summary_.steps;
  }

  void keepProgress() {
    if (options_.saveEvery && summary_.steps % *options_.saveEvery == 0) {
      save();
      restart_.moveTo(options_.saveWeights, summary_.steps);
    } else if (executable_->trains()) {
      restart_.advance(*executable_, summary_.steps);
    }
  }

  /// A run that was stopped has gathered and scored only a part, so it gives neither.
  void finish() {
    if (summary_.loss && !std::isfinite(*summary_.loss))
      diagnostics_.warn(fmt::format("the loss of the last step is {}", *summary_.loss));
    noteUnfinishedCycle(*executable_, diagnostics_);
    if (!options_.saveWeights.empty() && savedSteps_ != summary_.steps)
      save();
    if (!options_.saveTrained.empty())
      saveTrained(*executable_, options_.saveTrained);
    if (subject_.modelSaver())
      subject_.modelSaver()->save(*executable_, options_.saveModel, diagnostics_);
    if (!options_.outputs.empty() && summary_.stepsLeft == 0)
      writeOutputs(*executable_, *collector_, options_.outputs);
    if (accuracy_ && summary_.stepsLeft == 0)
      summary_.accuracy = accuracy_->result();
    summary_.stepSeconds = medianOf(std::move(seconds_));
    if (const std::optional<EntryProfile> profile = executable_->profile())
      reportProfile(*profile);
  }

  void reportProfile(const EntryProfile &profile) {
    const Program &program = subject_.program();
    const EntryPoint &entry = program.entries[profile.entry];
    if (program.entries.size() > 1)
      summary_.profile =
          fmt::format("The entry {} took the most time:\n", quote(entry.label.name()));
    summary_.profile += profileTable(program, profile.entry, profile.seconds);
    try {
      writeProfile(options_.path, entry.graph, profile.seconds);
    } catch (const Error &error) {
      diagnostics_.warn(fmt::format("inspect will not show these times: {}", error.what()));
    }
  }

  LiteralMap readStartAgain() const {
    if (llvm::is_contained(options_.loadWeights, "-"))
      fail("standard input cannot be read again");
    const StepInterface step =
        isFolder(options_.path) ? readFolder(FolderReader(options_.path)).interface : StepInterface(*executable_);
    return readStartingState(step, given_, options_.loadWeights, {}).values;
  }

  std::string findOrigin(const Divergence &divergence) {
    try {
      const std::size_t entry = executable_->selected;
      const Graph graph = subject_.graph(entry);
      setPorts(*executable_, restart_.values());
      for (std::int64_t step = restart_.steps(); step + 1 < summary_.steps; ++step) {
        loadBatch(step);
        executable_->step();
      }
      const Batch batch = loadBatch(summary_.steps - 1);
      return explainOrigin(divergence, graph, subject_.kernels(entry), *executable_, batch)
          .value_or("the reference engine, which rounds differently, stays finite in this step");
    } catch (const Error &error) {
      return fmt::format("its origin is unknown, because {}", error.what());
    }
  }

  [[noreturn]] void failAt(const Divergence &divergence, const Batch &batch) {
    const std::string fact =
        fmt::format("step {}{} gives {} in {}{}", summary_.steps,
                    batch.rows.empty() ? "" : ", on " + describeRows(batch.rows) + ",",
                    divergence.flaw == Flaw::NaN ? "NaN" : "an infinity",
                    divergence.isWeight ? "the update of " : "", quote(divergence.name));
    diagnostics_.note(
        fmt::format("step {} is not finite; repeating it to find the cause", summary_.steps));
    std::string origin = findOrigin(divergence);
    if (termsOfLoss(*executable_, batch) == 0)
      origin =
          "no label of this batch counts, so the loss is a mean of nothing; leave such rows out";
    fail("training stops: {}\n  {}\n  {}", fact, origin,
         savedSteps_ > 0
             ? fmt::format("{} holds the weights after step {}", options_.saveWeights, savedSteps_)
             : "no file was changed");
  }

  const RunOptions &options_;
  const Diagnostics &diagnostics_;
  GivenTensors given_;
  Subject subject_;
  std::optional<Feed> feed_;
  std::optional<Collector> collector_;
  std::optional<Accuracy> accuracy_;
  std::optional<Validation> validation_;
  std::optional<DataPosition> firstPosition_;
  std::optional<Schedule> schedule_;
  /// How many steps the run is to make.
  std::int64_t steps_ = 0;
  std::unique_ptr<Executable> executable_;
  /// The next batch, if the engine has taken it during the last step.
  std::optional<Batch> loadedAhead_;
  RestartPoint restart_;
  RunSummary summary_;
  /// The times of the latest steps.
  std::vector<double> seconds_;
  std::int64_t savedSteps_ = 0;
};

/// --validate without data to train on.
RunSummary validateAlone(const RunOptions &options, const Diagnostics &diagnostics,
                         const std::function<void(const ValidationScore &)> &onScore) {
  if (options.steps || options.epochs || !options.check.empty() || options.checksGradients ||
      options.profile ||
      !(options.outputs + options.saveWeights + options.saveTrained + options.saveModel).empty())
    fail("without --inputs, --validate only scores; give the data to run on with --inputs");
  const GivenTensors none(options, diagnostics);
  Subject subject(options, none, diagnostics);
  Validation validation(subject.interface(), options, diagnostics);
  const StartingState start = readStartingState(evaluationOf(subject.interface(), "--validate"),
                                                none, options.loadWeights, diagnostics);
  warnIfScoredInTrainingMode(subject.interface(), options, diagnostics);
  const auto [engine, executable] = subject.start();
  setPorts(*executable, start.values);
  const ValidationScore score = validation.score(*executable);
  if (onScore)
    onScore(score);
  RunSummary summary;
  summary.engine = engine;
  return summary;
}

} // namespace

RunSummary run(const RunOptions &options, const Diagnostics &diagnostics,
               const std::function<void(const StepProgress &)> &onStep,
               const std::function<void(const ValidationScore &)> &onScore) {
  checkRunOptions(options);
  if (!options.validate.empty() && options.inputs.empty() && options.npyInputs.empty())
    return validateAlone(options, diagnostics, onScore);
  return Runner(options, diagnostics).run(onStep, onScore);
}

} // namespace gradfuse
