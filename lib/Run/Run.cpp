#include "gradfuse/Run/Run.h"

#include "Data/Destinations.h"
#include "Data/Schedule.h"
#include "Data/Validation.h"
#include "Divergence/Origin.h"
#include "Divergence/RestartPoint.h"
#include "Native/Profile.h"
#include "Ranks/Agreement.h"
#include "Review.h"
#include "Sources.h"
#include "StopRequest.h"
#include "gradfuse/Program/Profile.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <cmath>

namespace gradfuse {
namespace {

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
  Runner(const RunOptions &options, Sources &sources, Ranks &ranks, const Diagnostics &diagnostics)
      : options_(options), ranks_(ranks), diagnostics_(diagnostics), given_(sources.given),
        subject_(sources.subject), restart_([this] { return readStartAgain(); }) {
    StepInterface step;
    StartingState start;
    ranks.together([&] {
      step =
          options.evaluates ? evaluationOf(subject_.interface(), "--eval") : subject_.interface();
      start = prepare(step);
    });
    if (ranks.count() > 1)
      requireAgreement({options, subject_.folder(), given_,
                        validation_ ? &validation_->given() : nullptr, start},
                       !options.evaluates, ranks, diagnostics);
    std::tie(summary_.engine, executable_) = subject_.start();
    setPorts(*executable_, start.values);
    executable_->select(step.selected);
  }

  RunSummary run(const std::function<void(const StepProgress &)> &onStep,
                 const std::function<void(const ValidationScore &)> &onScore) {
    const DivergenceWatch watch(*executable_);
    std::optional<StopRequest> stop(std::in_place);
    Batch batch;
    while (summary_.steps < steps_ && summary_.signal == 0) {
      batch = makeStep();
      if (const std::optional<Divergence> divergence = watch.look(ranks_)) {
        stop.reset();
        failAt(*divergence, batch);
      }
      onStep({summary_.steps, steps_, rowsOfBatch(*executable_, batch), summary_.loss});
      if (summary_.steps == steps_)
        break;
      keepProgress();
      if (validatesAfter(summary_.steps))
        validate(onScore);
      summary_.signal = signalOfAnyRank(*stop);
    }
    summary_.stepsLeft = steps_ - summary_.steps;
    finish(batch);
    summary_.signal = signalOfAnyRank(*stop);
    stop.reset();
    if (validation_ && summary_.signal == 0)
      validate(onScore);
    return summary_;
  }

private:
  StartingState prepare(const StepInterface &step) {
    if (ranks_.count() > 1 && subject_.checker())
      fail("{} compares the step of one rank; run it without mpirun",
           options_.checksGradients ? "--check-gradients" : "--check");
    given_.adoptUnnamedInput(step, diagnostics_);
    const Feed &feed = feed_.emplace(step, given_, options_, ranks_, diagnostics_);
    collector_.emplace(step, feed, options_.collect);
    if (!options_.validate.empty())
      validation_.emplace(step, options_, ranks_, diagnostics_);
    else if (options_.accuracy)
      accuracy_.emplace(step, feed, given_.tensors, options_.collect);
    StartingState start = readStartingState(step, given_, options_.loadWeights, diagnostics_);
    std::vector<std::string> read = given_.paths;
    llvm::append_range(read, subject_.paths());
    read.push_back(options_.check);
    if (validation_)
      llvm::append_range(read, validation_->given().paths);
    if (ranks_.rank() == 0)
      checkDestinations(options_, step, start, std::move(read));
    reviewInputs(step, feed, given_, options_, diagnostics_);
    warnIfScoredInTrainingMode(step, options_, diagnostics_);
    planSteps(step, start);
    return start;
  }

  /// Training goes on where the checkpoint left these very data; all else starts at their top.
  void planSteps(const StepInterface &step, const StartingState &start) {
    if (step.trains() && start.position)
      firstPosition_ = feed_->resume(*start.position, diagnostics_);
    const bool isResumed = firstPosition_.has_value();
    if (step.trains() && !isResumed)
      firstPosition_ = feed_->top();
    steps_ = options_.steps.value_or(options_.epochs.value_or(1) * feed_->stepsPerEpoch());
    if (Schedule::isAskedFor(options_)) {
      const bool isSameData = firstPosition_ ? isResumed : !start.position;
      steps_ = schedule_.emplace(step, given_, start, isSameData, steps_, options_, diagnostics_)
                   .steps();
    } else if (step.trains() && start.schedule && start.schedule->isUnfinished()) {
      diagnostics_.warn(fmt::format("this run has no schedule, but the checkpoint stopped within "
                                    "one; to go on with it, give {}",
                                    start.schedule->flags));
    }
  }

  /// So all ranks stop after the same step.
  int signalOfAnyRank(const StopRequest &stop) const {
    const std::vector<int> signals = ranks_.gatherAll<int>(stop.signal());
    return *std::max_element(signals.begin(), signals.end());
  }

  /// The other ranks wait, since a launcher kills all once one has ended.
  void onFirstRank(llvm::function_ref<void()> work) {
    ranks_.together([&] {
      if (ranks_.rank() == 0)
        work();
    });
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
      summary_.loss = outputOrJointLoss(*executable_, *loss, batch, ranks_).doubleAt(0);
    return batch;
  }

  void save() {
    std::optional<DataPosition> position = firstPosition_;
    if (position)
      position->step += summary_.steps;
    std::optional<SchedulePosition> schedule;
    if (schedule_)
      schedule = schedule_->positionAfter(summary_.steps);
    poolAccumulatedGradients(*executable_, ranks_);
    onFirstRank([&] { saveWeights(*executable_, position, schedule, options_.saveWeights); });
    savedSteps_ = summary_.steps;
  }

  void keepProgress() {
    const bool saves = options_.saveEvery && summary_.steps % *options_.saveEvery == 0;
    if (saves)
      save();
    if (ranks_.count() > 1)
      return;
    if (saves)
      restart_.moveTo(options_.saveWeights, summary_.steps);
    else if (executable_->trains())
      restart_.advance(*executable_, summary_.steps);
  }

  /// A run that was stopped has gathered and scored only a part, so it gives neither.
  void finish(const Batch &last) {
    if (summary_.loss && !std::isfinite(*summary_.loss))
      diagnostics_.warn(fmt::format("the loss of the last step is {}", *summary_.loss));
    noteUnfinishedCycle(*executable_, diagnostics_);
    if (!options_.saveWeights.empty() && savedSteps_ != summary_.steps)
      save();
    summary_.stepSeconds = medianOf(std::move(seconds_));
    onFirstRank([&] {
      if (!options_.saveTrained.empty())
        saveTrained(*executable_, options_.saveTrained);
      if (subject_.modelSaver())
        subject_.modelSaver()->save(*executable_, options_.saveModel, diagnostics_);
    });
    std::optional<LiteralMap> outputs;
    if (!options_.outputs.empty() && summary_.stepsLeft == 0)
      outputs = collector_->results(*executable_, last);
    onFirstRank([&] {
      if (outputs)
        writeSafetensors(options_.outputs, *outputs);
      if (accuracy_ && summary_.stepsLeft == 0)
        summary_.accuracy = accuracy_->result();
      if (const std::optional<EntryProfile> profile = executable_->profile())
        reportProfile(*profile);
    });
  }

  void reportProfile(const EntryProfile &profile) {
    const Program &program = subject_.folder().program;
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

  std::string findCause(const Divergence &divergence) {
    // The engine may hold the next batch by now.
    if (termsOfLoss(*executable_, loadBatch(summary_.steps - 1), ranks_) == 0)
      return "no label of this batch counts, so the loss is a mean of nothing; leave such rows out";
    // The search can take minutes, for which all machines would stand idle.
    if (ranks_.count() > 1)
      return "to find the kernel in which it arises, run without mpirun";
    diagnostics_.note(
        fmt::format("step {} is not finite; repeating it to find the cause", summary_.steps));
    return findOrigin(divergence);
  }

  /// All ranks must have seen the divergence.
  [[noreturn]] void failAt(const Divergence &divergence, const Batch &batch) {
    const std::string fact =
        fmt::format("step {}{} gives {} in {}{}", summary_.steps,
                    batch.rows.empty() ? "" : ", on " + describeRows(batch.rows) + ",",
                    divergence.flaw == Flaw::NaN ? "NaN" : "an infinity",
                    divergence.isWeight ? "the update of " : "", quote(divergence.name));
    const std::string cause = findCause(divergence);
    const std::string kept = savedSteps_ > 0 ? fmt::format("{} holds the weights after step {}",
                                                           options_.saveWeights, savedSteps_)
                                             : "no file was changed";
    ranks_.part();
    fail("{}",
         ranks_.rank() > 0 ? "" : fmt::format("training stops: {}\n  {}\n  {}", fact, cause, kept));
  }

  const RunOptions &options_;
  Ranks &ranks_;
  const Diagnostics &diagnostics_;
  GivenTensors &given_;
  Subject &subject_;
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
RunSummary validateAlone(const RunOptions &options, Sources &sources, Ranks &ranks,
                         const Diagnostics &diagnostics,
                         const std::function<void(const ValidationScore &)> &onScore) {
  const GivenTensors &none = sources.given;
  Subject &subject = sources.subject;
  std::optional<Validation> validation;
  StartingState start;
  ranks.together([&] {
    validation.emplace(subject.interface(), options, ranks, diagnostics);
    start = readStartingState(evaluationOf(subject.interface(), "--validate"), none,
                              options.loadWeights, diagnostics);
  });
  if (ranks.count() > 1)
    requireAgreement({options, subject.folder(), none, &validation->given(), start},
                     /*trains=*/false, ranks, diagnostics);
  warnIfScoredInTrainingMode(subject.interface(), options, diagnostics);
  const auto [engine, executable] = subject.start();
  setPorts(*executable, start.values);
  const ValidationScore score = validation->score(*executable);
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
  Ranks ranks;
  const auto onFirstRank = [&ranks](const auto &report) {
    return [&ranks, &report](const auto &news) {
      if (report && ranks.rank() == 0)
        report(news);
    };
  };
  const Diagnostics messages([&](Severity severity, const std::string &message) {
    if (ranks.rank() == 0)
      severity == Severity::Note ? diagnostics.note(message) : diagnostics.warn(message);
  });
  RunSummary summary;
  try {
    const std::unique_ptr<Sources> sources = readSources(options, ranks, messages);
    summary = onlyValidates(options)
                  ? validateAlone(options, *sources, ranks, messages, onFirstRank(onScore))
                  : Runner(options, *sources, ranks, messages)
                        .run(onFirstRank(onStep), onFirstRank(onScore));
  } catch (const Error &error) {
    if (!ranks.areTogether())
      throw;
    throw Error(error.kind(), fmt::format("rank {}: {}", ranks.rank(), error.what()));
  }
  ranks.part();
  summary.rank = ranks.rank();
  summary.ranks = ranks.count();
  return summary;
}

} // namespace gradfuse
