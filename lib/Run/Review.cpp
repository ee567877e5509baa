#include "Review.h"

#include "Data/Checkpoint.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Training/Training.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

bool onlyValidates(const RunOptions &options) {
  return !options.validate.empty() && options.inputs.empty() && options.npyInputs.empty();
}

void checkRunOptions(const RunOptions &options) {
  constexpr std::int64_t mostSteps = INT32_MAX;
  if (options.steps && options.epochs)
    fail("give --steps or --epochs, not both");
  if (const std::int64_t count = options.steps.value_or(options.epochs.value_or(1));
      count < 1 || count > mostSteps)
    fail("{} must be from 1 to {}", options.steps ? "--steps" : "--epochs", mostSteps);
  std::vector<std::string> read{options.path, options.inputs, options.check, options.validate};
  llvm::append_range(read, options.loadWeights);
  for (const auto &input : options.npyInputs)
    read.push_back(input.second);
  if (llvm::count(read, "-") > 1)
    fail("only one file can come from standard input");
  if (!options.collect.empty() && options.outputs.empty() && !options.accuracy)
    fail("--collect needs --outputs, the file to gather into");
  if (options.evaluates && !options.saveTrained.empty())
    fail("--save-trained cannot apply: --eval trains nothing");
  if (options.warmup && *options.warmup < 0)
    fail("--warmup is a number of updates, and cannot be negative");
  if (options.saveEvery && *options.saveEvery < 1)
    fail("--save-every must be at least 1");
  if (options.saveEvery && options.saveWeights.empty())
    fail("--save-every needs --save-weights, the file to write");
  if (isFolder(options.path) &&
      (!options.import.dims.empty() || !options.import.inputShapes.empty()))
    fail("--dim and --input-shape apply to a model; the shapes of {} are compiled in",
         options.path);
  if (isFolder(options.path) && options.import.gradientRules)
    fail("--grad-rules applies to a model; the rules of {} are compiled in", options.path);
  if (options.checksGradients && options.evaluates)
    fail("--check-gradients cannot apply: --eval takes no gradients");
  if (!isFolder(options.path) && !options.check.empty())
    fail("--check compares a compiled folder with its model, but {} is no folder", options.path);
  if (onlyValidates(options) &&
      (options.steps || options.epochs || !options.check.empty() || options.checksGradients ||
       options.profile ||
       !(options.outputs + options.saveWeights + options.saveTrained + options.saveModel).empty()))
    fail("without --inputs, --validate only scores; give the data to run on with --inputs");
}

void reviewInputs(const StepInterface &step, const Feed &feed, const GivenTensors &given,
                  const RunOptions &options, const Diagnostics &diagnostics) {
  std::vector<std::string> used;
  for (const Port &port : step.ports) {
    used.push_back(port.name);
    if (const Literal *tensor = given.find(port.name);
        tensor && tensor->type().dtype == DType::UInt8 && tensor->type().rank() > 2 &&
        isFloat(port.type.dtype))
      diagnostics.note(fmt::format("{} is converted from uint8 to {}, and not scaled",
                                   quote(port.name), dtypeName(port.type.dtype)));
  }
  if (const Literal *labels = given.find(labelsName);
      labels && llvm::is_contained(used, labelsName) && feed.rows() > 0 &&
      labels->type().rank() > 0 && labels->type().dim(0) != feed.rows())
    diagnostics.warn(fmt::format("'{}' holds one batch, which repeats beside a data set of {}",
                                 labelsName, plural(feed.rows(), "row")));
  if (options.accuracy)
    used.emplace_back(labelsName);
  std::map<std::string, LiteralMap> files;
  for (const auto &entry : given.tensors)
    files[given.fileOf(entry.first)].insert(entry);
  for (const auto &[path, tensors] : files)
    warnOfUnused(path, unusedAmong(tensors, used), diagnostics);

  if (feed.ranks().count() > 1 && feed.rows() == 0)
    diagnostics.warn(
        fmt::format("every rank computes the same rows, since the inputs hold only one "
                    "rank's batch; give {} times as many",
                    feed.ranks().count()));
  if (options.shuffle && feed.rows() == 0)
    diagnostics.warn("--shuffle changes nothing: no input has more rows than one batch");
  if (feed.droppedRows() > 0)
    diagnostics.note(fmt::format("training drops the remainder of {} in each epoch: {} do not "
                                 "divide into batches of {}{}",
                                 plural(feed.droppedRows(), "row"), plural(feed.rows(), "row"),
                                 fmt::join(feed.compiledSizes(), " and "),
                                 feed.compiledSizes().size() > 1 && !step.usesBatchStatistics
                                     ? "; add 1 to the list of --dim"
                                     : ""));
}

/// A step scores if it is asked for a metric, or gives a loss and learns nothing from it.
void warnIfScoredInTrainingMode(const StepInterface &step, const RunOptions &options,
                                const Diagnostics &diagnostics) {
  const auto hasPort = [&](std::string_view name) {
    return llvm::any_of(step.ports, [&](const Port &port) { return port.name == name; });
  };
  const bool learns = hasPort(rateName) || llvm::any_of(step.outputs, [](const auto &output) {
                        return output.first.ends_with(".grad");
                      });
  const bool hasOwnEntry =
      !step.entries.front().label.evaluates && (options.evaluates || !options.validate.empty());
  if (hasOwnEntry || (!options.accuracy && (learns || !step.lossOutput())))
    return;
  const bool draws = hasPort(randomStepName), normalizes = step.usesBatchStatistics;
  if (draws || normalizes)
    diagnostics.warn(fmt::format("this score is of the model in training mode, with {}{}{}; to "
                                 "evaluate it, compile with --eval-mode",
                                 draws ? "dropout or other random ops" : "",
                                 draws && normalizes ? " and " : "",
                                 normalizes ? "BatchNorm on each batch's statistics" : ""));
}

void noteUnfinishedCycle(const Executable &executable, const Diagnostics &diagnostics) {
  for (std::size_t i = 0; i < executable.ports.size(); ++i)
    if (const Port &port = executable.ports[i];
        port.name == cycleStepName && port.role == Role::State && port.type.elements() == 1)
      if (const double steps = executable.get(i).doubleAt(0); steps > 0)
        diagnostics.note(
            fmt::format("the run ends after step {} of a cycle of --accumulate; those "
                        "gradients are in no update yet, and --save-weights keeps them",
                        steps));
}

} // namespace gradfuse
