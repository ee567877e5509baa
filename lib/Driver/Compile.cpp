#include "gradfuse/Driver/Compile.h"

#include "OutputFolder.h"
#include "Report.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"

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

/// Text IR may leave a parameter or output without a name, but tensor files go by names.
void nameInterface(Graph &graph) {
  for (std::size_t index = 0; index < graph.parameters().size(); ++index)
    if (const ValueId value = graph.parameters()[index].value; graph.name(value).empty())
      graph.setName(value, fmt::format("input_{}", index));
  for (std::size_t index = 0; index < graph.outputs.size(); ++index)
    if (graph.outputs[index].name.empty())
      graph.outputs[index].name = fmt::format("output_{}", index);
}

class Compilation {
public:
  Compilation(Graph graph, const std::string &folder, const CompileOptions &options,
              const Diagnostics &diagnostics)
      : graph_(std::move(graph)), target_(targetInfo(graph_.header.target.value())),
        diagnostics_(diagnostics), pipeline_(options, target_.kind, diagnostics), folder_(folder) {}

  CompileSummary run() && {
    refuseLateTrainingFlags(graph_, pipeline_.options().autodiff);
    nameInterface(graph_);
    runStages();
    Stopwatch stopwatch;
    emitKernels();
    times_.push_back({"emit", stopwatch.lap()});
    emitWeights();
    times_.push_back({"weights", stopwatch.lap()});

    summary_.target = target_.kind;
    summary_.precision = *pipeline_.options().precision;
    summary_.level = pipeline_.options().level;
    summary_.passes = pipeline_.report();
    folder_.write(folder::report, writeReport(summary_));
    for (const auto &[name, text] : summary_.passes.autodiff.ruleDumps)
      folder_.write("ir/bprop/" + name, text);
    folder_.commit(folder::kernelGraph);
    times_.push_back({"commit", stopwatch.lap()});
    summary_.passes.times.insert(summary_.passes.times.end(), times_.begin(), times_.end());
    return std::move(summary_);
  }

private:
  void dump(const std::string &name) {
    Stopwatch stopwatch;
    folder_.write(name, printGraph(graph_));
    times_.push_back({"dumps", stopwatch.lap()});
  }

  void runStages() {
    const DumpLevel dumps = pipeline_.options().dumps;
    if (dumps == DumpLevel::Passes)
      pipeline_.afterPass = [this, count = 0](const Pipeline::Step &step, const Graph &) mutable {
        dump(fmt::format("ir/passes/{:02}_{}_{}.ir", ++count, stageName(step.stage), step.name));
      };
    // A graph that was planned is planned again, since text may have been edited.
    for (Stage stage = std::min(graph_.header.stage, Stage::Fuse); stage != Stage::Plan;) {
      if (dumps != DumpLevel::None)
        dump(fmt::format("ir/{:02}_{}.ir", static_cast<int>(stage), stageName(stage)));
      if (stage >= Stage::Ref && summary_.beforeFusion.all.launches == 0)
        summary_.beforeFusion = countLaunches(graph_, target_);
      stage = static_cast<Stage>(static_cast<int>(stage) + 1);
      pipeline_.runStage(graph_, stage);
    }
    dump("kernel_graph.ir");
    summary_.afterFusion = countLaunches(graph_, target_);
  }

  void emitKernels() {
    const KernelBundle bundle = bundleKernels(graph_);
    for (const auto &[name, json] : bundle.kernelFiles)
      folder_.write(name, json);
    if (!bundle.constants.empty())
      writeSafetensors(folder_.add(folder::constants), bundle.constants);
    folder_.write(folder::kernelGraph, writeKernelGraph(bundle.graph));
    summary_.distinctFusedKernels = static_cast<std::int64_t>(bundle.kernelFiles.size());
    summary_.arenaBytes = bundle.graph.arenaBytes;
    summary_.peakLiveBytes = bundle.peakLiveBytes;
  }

  void emitWeights() {
    LiteralMap weights;
    std::vector<std::string> valueless;
    for (const Parameter &parameter : graph_.parameters()) {
      const std::string &name = graph_.name(parameter.value).str();
      if (parameter.role != Role::Input && parameter.initial)
        weights.emplace(name, *parameter.initial);
      if (parameter.role == Role::Weight) {
        summary_.weightBytes += deviceBytes(graph_.type(parameter.value).plain());
        if (!parameter.initial)
          valueless.push_back(name);
      }
    }
    if (!valueless.empty())
      diagnostics_.warn("the file has no values for the weights " + quoteList(valueless) +
                        "; give them to `gradfuse run` with --load-weights");
    writeSafetensors(folder_.add(folder::weights), weights);
  }

  Graph graph_;
  const TargetInfo &target_;
  const Diagnostics &diagnostics_;
  Pipeline pipeline_;
  OutputFolder folder_;
  CompileSummary summary_;
  std::vector<PassTime> times_;
};

} // namespace

CompileSummary compile(Graph graph, const std::string &folder, const CompileOptions &options,
                       const Diagnostics &diagnostics) {
  ensure(graph.header.target.has_value(), "a graph that is compiled has a target");
  return Compilation(std::move(graph), folder, options, diagnostics).run();
}

CompileSummary compile(const std::string &path, const std::string &folder,
                       const CompileOptions &options, const Diagnostics &diagnostics) {
  Stopwatch stopwatch;
  std::vector<Graph> graphs = importGraphs(path, options, diagnostics, /*joinEnvelope=*/true);
  const PassTime import{"import", stopwatch.lap()};
  CompileSummary summary =
      withContext([&] { return path; },
                  [&] {
                    if (graphs.size() != 1)
                      fail("the file holds {} graphs; compile takes one", graphs.size());
                    return compile(std::move(graphs.front()), folder, options, diagnostics);
                  });
  summary.passes.times.insert(summary.passes.times.begin(), import);
  return summary;
}

} // namespace gradfuse
