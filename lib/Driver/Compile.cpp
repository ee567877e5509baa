#include "gradfuse/Driver/Compile.h"

#include "Depfile.h"
#include "OutputFolder.h"
#include "Report.h"
#include "gradfuse/Driver/Load.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Import/OnnxSave.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Support/Zstd.h"

#include <llvm/ADT/STLExtras.h>

#include <future>

namespace gradfuse {

namespace {

void refuseLateTrainingFlags(const Graph &graph, const AutodiffOptions &options) {
  const bool wanted =
      options.grad.value_or(GradSet::None) != GradSet::None || !options.wrt.empty() ||
      !options.freeze.empty() || options.loss != LossKind::None ||
      options.optimizer.kind != OptimizerKind::None || options.newHead || options.trainMode;
  if (wanted && graph.header.stage >= Stage::Bprop)
    fail("the flags for gradients and training cannot apply: the graph is past the bprop stage; "
         "start from 00_import.ir");
}

std::string storedName(std::string_view name, const CompileOptions &options) {
  return std::string(name) + (options.compress ? ".zst" : "");
}

/// Text IR may leave a parameter or output without a name, but tensor files go by names.
void nameInterface(Graph &graph) {
  for (std::size_t index = 0; index < graph.parameters().size(); ++index)
    if (const ValueId value = graph.parameters()[index].value; graph.name(value).empty())
      graph.setName(value, fmt::format("input_{}", index));
  for (std::size_t index = 0; index < graph.outputs.size(); ++index)
    if (graph.outputs[index].name.empty())
      graph.outputs[index].name = fmt::format("output_{}", index);
}

LiteralMap weightsOf(const Graph &graph, const Diagnostics &diagnostics) {
  LiteralMap weights;
  std::vector<std::string> valueless;
  for (const Parameter &parameter : graph.parameters()) {
    const std::string &name = graph.name(parameter.value).str();
    if (parameter.role != Role::Input && parameter.initial)
      weights.emplace(name, *parameter.initial);
    else if (parameter.role == Role::Weight)
      valueless.push_back(name);
  }
  if (!valueless.empty())
    diagnostics.warn("the file has no values for the weights " + quoteList(valueless) +
                     "; give them to `gradfuse run` with --load-weights");
  return weights;
}

/// The folder keeps the model itself, not its path, which would differ from one checkout to the
/// next.
std::string skeletonOf(const Bytes &file, const std::string &path, const Graph &graph,
                       const CompileOptions &options) {
  std::vector<std::string> weights;
  for (const Parameter &parameter : graph.parameters())
    if (parameter.role == Role::Weight)
      weights.push_back(options.originalName(graph.name(parameter.value).str()));
  return withContext([&] { return path; },
                     [&] { return onnxSkeleton(file, parentPath(path), weights); });
}

class CompileJob {
public:
  CompileJob(Graph graph, const std::string &folder, const CompileOptions &options,
             const Diagnostics &diagnostics)
      : graph_(std::move(graph)), target_(targetInfo(*graph_.header.target)),
        diagnostics_(diagnostics), pipeline_(options, target_.kind, diagnostics),
        options_(pipeline_.options()), folder_(folder) {}

  /// Writes every file, and leaves the commit to finish().
  void stage() {
    refuseLateTrainingFlags(graph_, options_.autodiff);
    nameInterface(graph_);
    runStages();
    timed("emit", [&] { emitKernels(); });
    timed("weights", [&] { weightsWritten_.get(); });
    summary_.target = target_.kind;
    summary_.precision = *options_.precision;
    summary_.level = options_.level;
    summary_.passes = pipeline_.report();
    folder_.write(folder::report, writeReport(summary_, options_));
    for (const auto &[name, text] : summary_.passes.autodiff.ruleDumps)
      writeCompressible("ir/bprop/" + name, text);
  }

  void addFile(std::string_view name, std::string_view content) { folder_.write(name, content); }

  CompileSummary finish() {
    timed("commit", [&] { folder_.commit(storedName(folder::kernelGraph, options_)); });
    llvm::append_range(summary_.passes.times, times_);
    return std::move(summary_);
  }

private:
  void timed(std::string_view name, llvm::function_ref<void()> work) {
    Stopwatch stopwatch;
    work();
    times_.push_back({name, stopwatch.lap()});
  }

  void writeCompressible(std::string_view name, const std::string &content) {
    if (options_.compress)
      folder_.write(storedName(name, options_), compressZstd(content));
    else
      folder_.write(name, content);
  }

  void dump(const std::string &name) {
    timed("dumps", [&] { writeCompressible(name, printGraph(graph_)); });
  }

  void runStages() {
    if (options_.dumps == DumpLevel::Passes)
      pipeline_.afterPass = [this, count = 0](const Pipeline::Step &step, const Graph &) mutable {
        dump(fmt::format("ir/passes/{:02}_{}_{}.ir", ++count, stageName(step.stage), step.name));
      };
    // A graph that was planned is planned again, since text may have been edited.
    for (Stage stage = std::min(graph_.header.stage, Stage::Fuse); stage != Stage::Plan;) {
      if (stage >= Stage::Bprop && !weightsWritten_.valid())
        startWritingWeights();
      if (options_.dumps != DumpLevel::None)
        dump(fmt::format("ir/{:02}_{}.ir", static_cast<int>(stage), stageName(stage)));
      if (stage >= Stage::Ref && summary_.beforeFusion.all.launches == 0)
        summary_.beforeFusion = countLaunches(graph_, target_);
      stage = static_cast<Stage>(static_cast<int>(stage) + 1);
      pipeline_.runStage(graph_, stage);
    }
    dump("kernel_graph.ir");
    summary_.afterFusion = countLaunches(graph_, target_);
  }

  /// No stage after bprop changes a weight's logical value, so they are written meanwhile.
  void startWritingWeights() {
    for (const Parameter &parameter : graph_.parameters())
      if (parameter.role == Role::Weight)
        summary_.weightBytes += deviceBytes(graph_.type(parameter.value).plain());
    constexpr std::int64_t worthAThread = 1 << 22;
    const bool inParallel = options_.threads != 1 && summary_.weightBytes >= worthAThread;
    weightsWritten_ = std::async(
        inParallel ? std::launch::async : std::launch::deferred,
        [path = folder_.add(folder::weights), weights = weightsOf(graph_, diagnostics_)] {
          writeSafetensors(path, weights);
        });
  }

  void emitKernels() {
    KernelBundle bundle = bundleKernels(graph_);
    for (TensorEntry &tensor : bundle.graph.tensors)
      if (tensor.name == "labels")
        tensor.classes = pipeline_.report().autodiff.labelClasses;
    for (const auto &[name, json] : bundle.kernelFiles)
      folder_.write(name, json);
    if (!bundle.constants.empty())
      writeSafetensors(folder_.add(folder::constants), bundle.constants);
    writeCompressible(folder::kernelGraph, writeKernelGraph(bundle.graph));
    if (target_.kind == TargetKind::Cpu)
      for (const auto &[name, text] :
           generateC(bundle, {options_.name.value_or(symbolPrefixFrom(graph_.header.name)),
                              options_.cpu.value_or(CpuKind::Any)}))
        folder_.writeIfChanged(name, text);
    summary_.distinctFusedKernels = static_cast<std::int64_t>(bundle.kernelFiles.size());
    summary_.arenaBytes = bundle.graph.arenaBytes;
    summary_.peakLiveBytes = bundle.peakLiveBytes;
  }

  Graph graph_;
  const TargetInfo &target_;
  const Diagnostics &diagnostics_;
  Pipeline pipeline_;
  const CompileOptions &options_;
  OutputFolder folder_;
  /// After `folder_`, so that a failure waits for the writer before the staged files go.
  std::future<void> weightsWritten_;
  CompileSummary summary_;
  std::vector<PassTime> times_;
};

} // namespace

int exitStatusOf(const std::exception &error) {
  const auto *own = dynamic_cast<const Error *>(&error);
  const ErrorKind kind = own ? own->kind() : ErrorKind::Internal;
  return kind == ErrorKind::Input ? 1 : kind == ErrorKind::Mismatch ? 2 : 3;
}

CompileSummary compile(Graph graph, const std::string &folder, const CompileOptions &options,
                       const Diagnostics &diagnostics) {
  ensure(graph.header.target.has_value(), "a graph that is compiled has a target");
  CompileJob job(std::move(graph), folder, options, diagnostics);
  job.stage();
  return job.finish();
}

CompileSummary compile(const std::string &path, const std::string &folder, CompileOptions options,
                       const Diagnostics &diagnostics) {
  Stopwatch stopwatch;
  std::set<std::string> filesRead(options.device.opInfoFiles.begin(),
                                  options.device.opInfoFiles.end());
  filesRead.insert(path);
  options.import.onExternalFile = [&](const std::string &file) { filesRead.insert(file); };
  const Bytes file = mapFile(path);
  std::vector<Graph> graphs = importGraphs(file, path, options, diagnostics, /*joinEnvelope=*/true);
  if (graphs.size() != 1)
    fail("{} holds {} graphs; compile takes one", path, graphs.size());
  if (graphs.front().header.target == TargetKind::Cpu && !options.name && path != "-")
    options.name = symbolPrefixFrom(
        pathStem(path.substr(0, path.ends_with(".zst") ? path.size() - 4 : path.size())));
  const bool isOnnx = kindOfFile(file.view()) == FileKind::Onnx;
  const std::string source = isOnnx ? skeletonOf(file, path, graphs.front(), options) : "";
  const PassTime import{"import", stopwatch.lap()};

  CompileJob job(std::move(graphs.front()), folder, options, diagnostics);
  withContext([&] { return path; }, [&] { job.stage(); });
  if (isOnnx)
    job.addFile(folder::source, source);
  if (!options.depfile.empty())
    writeFile(options.depfile,
              depfileRule(joinPath(folder, storedName(folder::kernelGraph, options)), filesRead));
  CompileSummary summary = job.finish();
  summary.passes.times.insert(summary.passes.times.begin(), import);
  return summary;
}

} // namespace gradfuse
