#include "gradfuse/Run/Run.h"

#include "AkgReview.h"
#include "Check/Check.h"
#include "Data/Checkpoint.h"
#include "Data/ModelSaver.h"
#include "Data/Scores.h"
#include "Native/Native.h"
#include "Reference/Reference.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Interchange/Load.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Training/Training.h"

#include <llvm/ADT/STLExtras.h>

#include <cerrno>
#include <cmath>
#include <unistd.h>

namespace gradfuse {
namespace {

constexpr std::int64_t mostSteps = INT32_MAX;

void requireWritable(const std::string &path) {
  if (isFolder(path) || !isFolder(parentPath(path)))
    fail("cannot write {}: name a file in a folder that exists", path);
  if (!pathExists(path) && ::access(parentPath(path).c_str(), W_OK) != 0)
    failSystem("cannot write {}: {}", path, std::generic_category().message(errno));
}

/// The options are checked before the work, so that a long run is not lost at its end.
void checkRunOptions(const RunOptions &options) {
  if (options.steps && options.epochs)
    fail("give --steps or --epochs, not both");
  if (const std::int64_t count = options.steps.value_or(options.epochs.value_or(1));
      count < 1 || count > mostSteps)
    fail("{} must be from 1 to {}", options.steps ? "--steps" : "--epochs", mostSteps);
  std::vector<std::string> read{options.path, options.inputs, options.loadWeights, options.check};
  for (const auto &input : options.npyInputs)
    read.push_back(input.second);
  if (llvm::count(read, "-") > 1)
    fail("only one file can come from standard input");
  if (!options.collect.empty() && options.outputs.empty() && !options.accuracy)
    fail("--collect needs --outputs, the file to gather into");
  if (!options.outputs.empty() && options.outputs == options.saveWeights)
    fail("--outputs and --save-weights name the same file");
  if (isFolder(options.path) &&
      (!options.import.dims.empty() || !options.import.inputShapes.empty()))
    fail("--dim and --input-shape apply to a model; the shapes of {} are compiled in",
         options.path);
  if (!isFolder(options.path) && !options.check.empty())
    fail("--check compares a compiled folder with its model, but {} is no folder", options.path);
  for (const std::string &path : {options.outputs, options.saveWeights, options.saveModel})
    if (!path.empty())
      requireWritable(path);
}

std::unique_ptr<Executable> executableOfFile(const RunOptions &options, const LiteralMap &given,
                                             const Diagnostics &diagnostics) {
  ImportOptions import = options.import;
  import.givenInputs = given;
  import.trains = false;
  LoadedFile file = loadFile(options.path, import, diagnostics);
  if (file.graphs.size() != 1 && file.kind != FileKind::AkgKernel)
    fail("{} holds {}; only one can be run", options.path, plural(file.graphs.size(), "graph"));
  Graph graph = file.graphs.size() == 1 ? std::move(file.graphs.front()) : joinKernels(file.graphs);
  if (file.kind == FileKind::AkgKernel)
    reviewAkgKernels(graph, diagnostics);
  expandAttention(graph);
  lowerDropouts(graph, options.seed);
  return executableOfGraph(std::move(graph));
}

std::pair<Engine, std::unique_ptr<Executable>>
chooseEngine(const std::optional<FolderContents> &folder, const LiteralMap &given,
             const RunOptions &options, const Diagnostics &diagnostics) {
  if (folder)
    reviewAkgKernels(folder->program, diagnostics);
  const bool canBeNative = folder && backendOf(folder->program.graph().target).source != nullptr;
  if (options.engine == Engine::Native && !canBeNative)
    fail("--engine=native runs only folders that were compiled with --target=cpu");
  if (canBeNative && options.engine != Engine::Reference) {
    if (auto executable =
            nativeExecutableOfFolder(*folder, {options.profile, options.threads}, diagnostics))
      return {Engine::Native, std::move(executable)};
  } else if (options.profile) {
    fail("--profile needs the native engine, which runs folders compiled with --target=cpu");
  }
  return {Engine::Reference,
          folder ? executableOfFolder(*folder) : executableOfFile(options, given, diagnostics)};
}

/// Drops the weights' first values once the executable has them. That unmaps their file, which
/// would otherwise double the memory that they take.
void forgetFirstWeights(StepInterface &interface) {
  for (Port &port : interface.ports)
    if (port.role != Role::Input)
      port.initial.reset();
}

void reviewInputs(const Executable &executable, const Feed &feed, const GivenTensors &given,
                  const RunOptions &options, const Diagnostics &diagnostics) {
  std::vector<std::string> used;
  for (const Port &port : executable.ports)
    used.push_back(port.name);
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
    warnOfUnused(path, tensors, used, diagnostics);

  if (options.shuffle && feed.rows() == 0)
    diagnostics.warn("--shuffle changes nothing: no input has more rows than one batch");
  if (feed.droppedRows() > 0)
    diagnostics.note(fmt::format("training drops the remainder of {} in each epoch: {} do not "
                                 "divide into batches of {}",
                                 plural(feed.droppedRows(), "row"), plural(feed.rows(), "row"),
                                 feed.batchSize()));
}

/// Training goes on where the checkpoint left these very data; all else starts at their top.
std::optional<DataPosition> startingPosition(const Executable &executable, const Feed &feed,
                                             const std::optional<DataPosition> &saved) {
  const std::optional<std::uint64_t> data = executable.trains ? feed.fingerprint() : std::nullopt;
  if (!data)
    return std::nullopt;
  return saved && saved->fingerprint == *data ? saved : DataPosition{*data};
}

std::optional<std::size_t> lossOutput(const Executable &executable) {
  for (std::size_t i = 0; i < executable.outputs.size(); ++i)
    if (executable.outputs[i].first == lossName && executable.outputs[i].second.elements() == 1)
      return i;
  return std::nullopt;
}

/// A step scores if it is asked for a metric, or gives a loss and learns nothing from it.
void warnIfScoredInTrainingMode(const Executable &executable, const RunOptions &options,
                                const Diagnostics &diagnostics) {
  const auto hasPort = [&](std::string_view name) {
    return llvm::any_of(executable.ports, [&](const Port &port) { return port.name == name; });
  };
  const bool learns = hasPort("lr") || llvm::any_of(executable.outputs, [](const auto &output) {
                        return output.first.ends_with(".grad");
                      });
  if (!options.accuracy && (learns || !lossOutput(executable)))
    return;
  const bool draws = hasPort(randomStepName), normalizes = executable.usesBatchStatistics;
  if (draws || normalizes)
    diagnostics.warn(fmt::format("this score is of the model in training mode, with {}{}{}; to "
                                 "evaluate it, compile with --eval-mode",
                                 draws ? "dropout or other random ops" : "",
                                 draws && normalizes ? " and " : "",
                                 normalizes ? "BatchNorm on each batch's statistics" : ""));
}

void writeOutputs(const Executable &executable, const Collector &collector,
                  const std::string &path) {
  LiteralMap results;
  for (std::size_t i = 0; i < executable.outputs.size(); ++i)
    results.emplace(executable.outputs[i].first, executable.output(i));
  collector.finish(results);
  writeSafetensors(path, results);
}

double medianOf(std::vector<double> values) {
  llvm::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

} // namespace

RunSummary run(const RunOptions &options, const Diagnostics &diagnostics,
               const std::function<void(const StepProgress &)> &onStep) {
  checkRunOptions(options);
  std::optional<ModelSaver> modelSaver;
  if (!options.saveModel.empty())
    modelSaver.emplace(options.path);
  GivenTensors given(options);
  std::optional<FolderContents> folder =
      isFolder(options.path) ? std::optional(readFolder(options.path)) : std::nullopt;
  const auto [engine, executable] = chooseEngine(folder, given.tensors, options, diagnostics);
  given.adoptUnnamedInput(*executable, diagnostics);
  Feed feed(*executable, given, options);
  Collector collector(*executable, feed, options.collect);
  std::optional<Accuracy> accuracy;
  if (options.accuracy)
    accuracy.emplace(*executable, feed, given.tensors, options.collect);
  std::optional<DataPosition> position = startingPosition(
      *executable, feed, restoreWeights(*executable, given, options.loadWeights, diagnostics));
  forgetFirstWeights(*executable);
  if (folder)
    forgetFirstWeights(folder->interface);
  reviewInputs(*executable, feed, given, options, diagnostics);
  warnIfScoredInTrainingMode(*executable, options, diagnostics);

  RunSummary summary;
  summary.engine = engine;
  summary.steps = options.steps.value_or(options.epochs.value_or(1) * feed.stepsPerEpoch());
  const std::optional<std::size_t> loss = lossOutput(*executable);
  std::vector<double> seconds;
  for (std::int64_t step = 0; step < summary.steps; ++step) {
    const Batch batch = feed.load(position ? position->step++ : step, *executable);
    Stopwatch stopwatch;
    if (step == 0 && !options.check.empty())
      summary.checkError = checkedStep(*executable, *folder, given, options);
    else
      executable->step();
    seconds.push_back(stopwatch.lap());
    collector.add(*executable, batch);
    if (accuracy)
      accuracy->add(*executable, batch);
    if (loss)
      summary.loss = executable->output(*loss).doubleAt(0);
    if (onStep)
      onStep({step + 1, summary.steps, summary.loss});
  }
  if (summary.loss && !std::isfinite(*summary.loss))
    diagnostics.warn(fmt::format("the loss of the last step is {}", *summary.loss));

  if (!options.saveWeights.empty())
    saveWeights(*executable, position, options.saveWeights);
  if (modelSaver)
    modelSaver->save(*executable, options.saveModel, diagnostics);
  if (!options.outputs.empty())
    writeOutputs(*executable, collector, options.outputs);
  if (accuracy)
    summary.accuracy = accuracy->result();
  summary.stepSeconds = medianOf(std::move(seconds));
  summary.profile = executable->profile();
  return summary;
}

} // namespace gradfuse
