#include "CompileJob.h"

#include "Normalize.h"
#include "Report.h"
#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Driver/Entries.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

namespace {

void refuseLateTrainingFlags(const Graph &graph, const TrainingOptions &options) {
  if (options.needsBpropStage() && graph.header.stage >= Stage::Bprop)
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

NodeTable<std::int64_t> bytesMovedIn(const Graph &graph, const DeviceFacts &facts) {
  TrafficCounter traffic(graph, facts);
  NodeTable<std::int64_t> bytes(graph);
  for (const Node &node : graph.nodes())
    if (node.op != Op::If && node.op != Op::While)
      bytes[node.id] = traffic.bytesMoved(node);
  return bytes;
}

/// Whether the files of this graph take long enough to be worth a thread.
bool isLargeGraph(const Graph &graph) { return graph.nodes().size() >= 1000; }

} // namespace

EntryDiagnostics::EntryDiagnostics(const Diagnostics &user) {
  const auto seen = std::make_shared<std::set<std::string>>();
  ofFirst = Diagnostics([&user, seen](Severity severity, const std::string &message) {
    seen->insert(message);
    severity == Severity::Note ? user.note(message) : user.warn(message);
  });
  ofLater = Diagnostics([&user, seen](Severity severity, const std::string &message) {
    if (severity == Severity::Warning && seen->insert(message).second)
      user.warn(message);
  });
}

CompileJob::CompileJob(GraphHeader header, const std::string &folder, const CompileOptions &options,
                       const EntryDiagnostics &diagnostics)
    : backend_(backendOf(header)), diagnostics_(diagnostics),
      options_(resolveOptions(withPrecisionOf(header, options), backend_)),
      writer_(folder, options_.compress, options_.threads) {}

void CompileJob::timed(std::string_view name, llvm::function_ref<void()> work) {
  Stopwatch stopwatch;
  work();
  times_.push_back({name, stopwatch.lap()});
}

void CompileJob::addSource(FolderWriter::Text source, const Graph &graph) {
  writer_.writeText(folder::source, isLargeGraph(graph), std::move(source));
}

void CompileJob::addShape(Graph graph, const std::map<std::string, std::int64_t> &dims) {
  if (!options_.withEval)
    return addEntry(std::move(graph), options_, {false, dims});
  addEntry(graph, options_, {false, dims});
  if (program_.entries.back().label.evaluates)
    fail("--with-eval adds nothing, since the step does not train; use --eval-mode");
  addEntry(std::move(graph), forEvaluation(options_), {true, dims});
}

void CompileJob::addEntry(Graph graph, CompileOptions options, EntryLabel label) {
  graph_ = std::move(graph);
  const bool isFirst = program_.entries.empty();
  if (!isFirst)
    for (const TensorEntry &tensor : program_.graph().tensors)
      if (tensor.role == TensorRole::Weight || tensor.role == TensorRole::State)
        options.device.settledLayouts[tensor.name] = tensor.type.layout;
  if (options.training.lossGraph)
    options.training.lossGraph->dims = label.dims;
  Pipeline pipeline(withPrecisionOf(graph_.header, std::move(options)), backend_,
                    isFirst ? diagnostics_.ofFirst : diagnostics_.ofLater);
  refuseLateTrainingFlags(graph_, pipeline.options().training);
  if (!options_.emitOnnx.empty() && graph_.header.stage > Stage::Bprop)
    fail("--emit-onnx cannot apply: the graph is past the {} stage, and has been rewritten for its "
         "target; start from 01_bprop.ir or from the model",
         stageName(graph_.header.stage));
  if (!options_.emitOnnx.empty() && options_.training.dataParallel)
    fail("--emit-onnx cannot apply: ONNX has no op for the exchanges of --data-parallel");
  if (options_.bucketBytes && !options_.training.dataParallel && !holdsOp(graph_, Op::AllReduce))
    fail("--bucket-size applies only with --data-parallel");
  nameInterface(graph_);
  normalize(graph_);
  runStages(pipeline);
  if (const std::optional<Graph> &loss = pipeline.report().training.lossGraph)
    dump(folder::lossGraph, *loss);
  timed("emit", [&] { emitKernels(std::move(label)); });
  if (isFirst)
    summary_.passes = pipeline.takeReport();
  else
    llvm::append_range(summary_.passes.times, pipeline.report().times);
  if (std::optional<BudgetReport> &budget = summary_.passes.budget; budget && !isFirst)
    budget = jointReport(*budget, *pipeline.report().budget);
}

void CompileJob::stage() {
  // Only now is the least budget of all entries known.
  if (summary_.passes.budget)
    requireBudgetMet(*summary_.passes.budget, *options_.memoryBudget);
  // The name of a lone entry is the same whether it comes from a model or from a dump.
  if (program_.entries.size() == 1)
    program_.entries.front().label.dims.clear();
  timed("emit", [&] {
    writer_.writeProgram(program_, isLargeGraph(graph_));
    if (backend_.source != nullptr)
      emitSource(*backend_.source);
  });
  for (const EntryPoint &entry : program_.entries)
    summary_.entries.push_back(entry.label.name());
  summary_.distinctFusedKernels = std::ssize(program_.bodies);
  summary_.memory = memoryUseOf(program_.entries, summary_.memory.scratch);
  summary_.target = backend_.kind;
  summary_.codegen = backend_.codegen;
  summary_.precision = *options_.precision;
  summary_.level = options_.level;
  timed("writing", [&] {
    writer_.writeText(folder::report, false,
                      [&](TextSink sink) { writeReport(summary_, options_, sink); });
    for (const auto &rule : summary_.passes.training.autodiff.ruleDumps)
      writer_.writeCompressible("ir/bprop/" + rule.first, false,
                                [&](TextSink sink) { sink(rule.second); });
    writer_.finishWriting();
  });
  if (onnx_ && writer_.willWrite(options_.emitOnnx))
    fail("--emit-onnx: {} is a file of the output folder; name another file", options_.emitOnnx);
}

CompileSummary CompileJob::finish() {
  timed("commit", [&] { writer_.commit(diagnostics_.ofFirst); });
  if (onnx_)
    onnx_->commit(diagnostics_.ofFirst);
  if (onnx_ && summary_.entries.size() > 1)
    diagnostics_.ofFirst.note(fmt::format("{} holds only the first entry, {}", options_.emitOnnx,
                                          quote(summary_.entries.front())));
  llvm::append_range(summary_.passes.times, times_);
  return std::move(summary_);
}

void CompileJob::dump(std::string_view name, const Graph &graph) {
  timed("dumps", [&] {
    writer_.writeCompressible(folder::ofEntry(program_.entries.size(), name), isLargeGraph(graph),
                              [graph = graph](TextSink sink) { printGraph(graph, sink); });
  });
}

void CompileJob::runStages(Pipeline &pipeline) {
  const bool isFirst = program_.entries.empty();
  if (options_.dumps == DumpLevel::Passes)
    pipeline.afterPass = [this, count = 0](const Pipeline::BoundPass &step, const Graph &) mutable {
      dump(fmt::format("ir/passes/{:02}_{}_{}.ir", ++count, stageName(step.stage), step.name),
           graph_);
    };
  // A graph that was planned is planned again, since text may have been edited.
  const Stage first = std::min(graph_.header.stage, Stage::Fuse);
  for (Stage stage = first; stage != Stage::Plan;) {
    // No stage after bprop changes a weight's logical value, so they are written meanwhile.
    if (isFirst && stage == std::max(first, Stage::Bprop))
      timed("writing", [&] { writeWeights(); });
    if (isFirst && stage == Stage::Bprop && !options_.emitOnnx.empty())
      timed("emit-onnx", [&] { exportStep(); });
    if (options_.dumps != DumpLevel::None)
      dump(fmt::format("ir/{:02}_{}.ir", static_cast<int>(stage), stageName(stage)), graph_);
    if (isFirst && stage == std::max(first, Stage::Ref))
      timed("emit", [&] { summary_.beforeFusion = countLaunches(graph_, backend_.facts); });
    stage = static_cast<Stage>(static_cast<int>(stage) + 1);
    pipeline.runStage(graph_, stage);
  }
  dump(folder::plannedGraph, graph_);
}

void CompileJob::writeWeights() {
  for (const Parameter &parameter : graph_.parameters())
    if (parameter.role == Role::Weight)
      summary_.weightBytes += deviceBytes(graph_.type(parameter.value).plain());
  writer_.writeWeights(weightsOf(graph_, diagnostics_.ofFirst));
}

void CompileJob::exportStep() {
  withContext([] { return "--emit-onnx"; }, [&] { onnx_.emplace(graph_, options_.emitOnnx); });
}

void CompileJob::emitSource(const SourceWriter &source) {
  // The source writer takes all the threads that --threads allows.
  if (options_.threads != 0)
    writer_.finishWriting();
  const SourceOptions options{options_.name, options_.modelName.value_or(graph_.header.name),
                              options_.cpu, options_.threads,
                              [&](std::int64_t bytes) { summary_.memory.scratch = bytes; }};
  for (const auto &[file, text] : source.write(program_, options))
    writer_.writeIfChanged(file, text);
}

/// Every kernel that is written for AKG passes through here, and is held to AKG's rules.
BodyFile CompileJob::storeBody(const Node &fused) {
  const KernelVerdict verdict = judgeKernel(fused, backend_.akg, backend_.facts);
  const bool isRejected = verdict.rejectsAt(options_.level);
  BodyFile file =
      writer_.writeBody(fused, backend_.kind, isRejected ? backend_.codegen : Codegen::Akg);
  if (isRejected && backend_.codegen == Codegen::Akg)
    diagnostics_.ofLater.warn(
        fmt::format("{} was given as it is and cannot be split, but AKG may fail on "
                    "it: {}",
                    file.path, verdict.reason));
  return file;
}

void CompileJob::emitKernels(EntryLabel label) {
  const std::int64_t peakLiveBytes =
      gradfuse::addEntry(program_, graph_, backend_.facts,
                         {[&](const Node &fused) { return storeBody(fused); },
                          [&](const Graph &graph) { return bytesMovedIn(graph, backend_.facts); },
                          backend_.library != nullptr ? backend_.library->callOf : nullptr});
  EntryPoint &entry = program_.entries.back();
  KernelGraph &kernels = entry.graph;
  kernels.codegen = backend_.codegen;
  kernels.library = options_.library.value_or(MathLibrary::Builtin);
  kernels.packsFrozenWeights = backend_.source != nullptr &&
                               backend_.source->language == SourceLanguage::C &&
                               options_.precision == Precision::Bf16;
  kernels.usesBatchStatistics = graph_.header.usesBatchStatistics;
  entry.label = {label.evaluates || onlyEvaluates(kernels), std::move(label.dims)};
  if (program_.entries.size() == 1)
    summary_.afterFusion = countLaunches(graph_, backend_.facts);
  else
    requireSharedInterface(program_.entries.front(), entry);
  for (const KernelEntry *kernel : launchesInOrder(kernels))
    if (backend_.library != nullptr && !kernel->call && kernel->bodyFile.empty() &&
        kernel->blocks.empty())
      summary_.opsWithoutCall.insert(opName(kernel->op));
  summary_.arenaBytes = std::max(summary_.arenaBytes, kernels.arenaBytes);
  summary_.peakLiveBytes = std::max(summary_.peakLiveBytes, peakLiveBytes);
}

} // namespace gradfuse
