#include "gradfuse/Driver/Pipeline.h"

#include "Normalize.h"
#include "gradfuse/Backends/Backends.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Program/Build.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Transforms/Collectives.h"
#include "gradfuse/Transforms/Transforms.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

static Precision defaultPrecisionOf(const Backend &backend) {
  return backend.mixedPrecisionByDefault ? Precision::Mixed : Precision::Fp32;
}

CompileOptions withPrecisionOf(GraphHeader &header, CompileOptions options) {
  if (!options.precision)
    options.precision = header.precision;
  if (header.precision && header.precision != options.precision && header.stage >= Stage::Select)
    fail("--precision={} cannot apply: the graph is past the {} stage for --precision={}; start "
         "from an earlier dump",
         precisionName(*options.precision), stageName(header.stage),
         precisionName(*header.precision));
  const bool isDefault = options.precision == defaultPrecisionOf(backendOf(header));
  header.precision = isDefault ? std::nullopt : options.precision;
  return options;
}

CompileOptions resolveOptions(CompileOptions options, const Backend &backend) {
  if (options.level < 0 || options.level > 3)
    fail("there is no -O{}; the levels are -O0 to -O3", options.level);
  const TargetKind target = backend.kind;
  const SourceWriter *source = backend.source;
  if (source != nullptr && source->language == SourceLanguage::C)
    source->checkOptions({.name = options.name, .cpu = options.cpu});
  else if (const bool isNameless = options.name && source == nullptr;
           isNameless || options.cpu || options.library)
    fail("--{} cannot apply: --target={} writes no C",
         isNameless    ? "name"
         : options.cpu ? "cpu"
                       : "library",
         targetName(target));
  options.fusion.callsTakeTiles = options.library != MathLibrary::OneDnn;
  if (!options.device.opInfoFiles.empty() && !backend.takesOpInfo)
    fail("--op-info cannot apply: the kernels of --target={} take any type and format",
         targetName(target));
  for (const std::string &path :
       llvm::drop_begin(options.device.opInfoFiles, options.device.opInfoTexts.size()))
    options.device.opInfoTexts.push_back(mapFile(path));
  options.training.isValidated = options.withEval || options.training.grad == GradSet::None;
  options.target = target;
  options.fusion.backend = &backend;
  if (!options.precision)
    options.precision = defaultPrecisionOf(backend);
  if (options.precision == Precision::Bf16 && !backend.multipliesBFloat16)
    fail("--precision=bf16 cannot apply: --target={} has no bfloat16; use --precision=mixed",
         targetName(target));
  options.device.precision = *options.precision;
  options.device.level = options.fusion.level = options.level;
  return options;
}

template <class Options, class Report>
void Pipeline::addPasses(Stage stage, llvm::ArrayRef<Pass<PassContext<Options, Report>>> passes,
                         const Options &options, Report &report) {
  const PassContext<Options, Report> context{options, diagnostics_, report};
  for (const auto &pass : passes)
    passes_.push_back({stage, pass.name, pass.summary,
                       [context, run = pass.run](Graph &graph) { run(graph, context); }});
}

/// A pass of another back end stands in the pipeline too, and does nothing. So `opt` takes the same
/// names on every target, and the dump of a pass has the same number.
void Pipeline::addTargetPasses(Stage stage, TargetPasses Backend::*list) {
  for (const TargetPass &listed : passesOfAllBackends(list))
    passes_.push_back({stage, listed.name, listed.summary, [this, list, listed](Graph &graph) {
                         for (const TargetPass &pass : backend_.*list)
                           if (pass.name == listed.name)
                             runTargetPass(pass, graph, backend_,
                                           {options_.device, diagnostics_, report_.target});
                       }});
}

Pipeline::Pipeline(CompileOptions options, const Backend &backend, const Diagnostics &diagnostics)
    : backend_(backend), options_(resolveOptions(std::move(options), backend)),
      diagnostics_(diagnostics) {
  using enum Stage;
  const BoundPass constants{Simplify, "fold-constants", "computes ops that read only constants",
                            propagateConstants};
  const BoundPass algebra{Simplify, "algebra", "applies exact identities", simplifyAlgebra};
  const BoundPass cse{Simplify, "cse", "merges equal nodes", eliminateCommonSubexpressions};
  const BoundPass dce{Simplify, "dce", "removes dead nodes", eliminateDeadCode};
  BoundPass sink{Bprop, "sink-reshapes", "keeps matrices two-dimensional between products",
                 sinkReshapes};

  // MindSpore has no operator for Attention. A dump for native code may still hold it after bprop.
  const bool keepsAttention = backend_.library == nullptr;
  BoundPass spellOut{Bprop, "expand-attention", "spells attention out, unless the code is native",
                     [keepsAttention](Graph &graph) {
                       if (!keepsAttention)
                         expandAttention(graph);
                     }};

  passes_ = {{Bprop, "insert-probes", "keeps the tensors of --derivative from being bypassed",
              [this](Graph &graph) { insertProbes(graph, options_.training.derivatives); }},
             {Bprop, "recognize", "finds activations, norms and losses that were spelled out",
              recognizeComposites},
             {Bprop, "join-writes", "makes a chain of writes to slices one Concat", joinWrites},
             {Bprop, "share-sliced", "makes slices of equal tensors read the same one",
              shareSlicedTensors},
             {Bprop, "recognize-attention", "makes attention one op, if the code is native",
              [this, keepsAttention](Graph &graph) {
                if (keepsAttention)
                  recognizeAttention(graph, options_.training.namedTensors());
              }},
             sink,
             spellOut};
  addPasses(Bprop, bpropPasses(), options_.training, report_.training);
  sink.stage = spellOut.stage = Simplify;
  passes_.insert(passes_.end(), {spellOut, constants, algebra, sink, cse, dce});
  addTargetPasses(Simplify, &Backend::rewritePasses);
  passes_.push_back(cse);
  addTargetPasses(Select, &Backend::selectPasses);
  passes_.push_back({Ref, "fill-buckets",
                     "joins the gradients that the ranks exchange into buckets",
                     [this](Graph &graph) { fillBuckets(graph, options_.bucketBytes); }});
  passes_.push_back({Ref, "broadcast-weights", "starts all ranks from the weights of rank 0",
                     broadcastFirstWeights});
  addTargetPasses(Ref, &Backend::refPasses);
  addPasses(Fuse, fusePasses(), options_.fusion, report_.fusion);
  addTargetPasses(Fuse, &Backend::unfusedPasses);
  passes_.push_back({Plan, "expand-for-library", "takes apart what MindSpore or AKG cannot run",
                     [this](Graph &graph) { expandForLibrary(graph, options_.fusion); }});
  addTargetPasses(Plan, &Backend::planPasses);
  passes_.push_back({Plan, "dequantize-again", "dequantizes weights anew for the backward pass",
                     [](Graph &graph) { dequantizeAgain(graph); }});
  passes_.push_back({Plan, "schedule", "orders the kernels, and makes in-place writes safe",
                     [this](Graph &graph) { schedule(graph, backend_.facts); }});
  passes_.push_back({Plan, "fit-budget", "recomputes values until the arena fits --memory-budget",
                     [this](Graph &graph) {
                       const auto arenaOf = [&](const Graph &tried) {
                         return arenaBytesOf(tried, backend_.facts);
                       };
                       if (const std::optional<std::int64_t> bytes = options_.memoryBudget)
                         report_.budget = fitBudget(graph, *bytes, backend_.facts, arenaOf);
                     }});
}

/// The input was verified, so a graph that fails a check now is gradfuse's own fault.
template <class Check> static void blameFailure(std::string_view culprit, Check check) {
  try {
    check();
  } catch (const Error &error) {
    failInternal("'{}' left an invalid graph: {}", culprit, error.what());
  }
}

void Pipeline::runPass(Graph &graph, const BoundPass &pass) {
  if (pass.stage > Stage::Bprop && graph.header.stage < Stage::Bprop &&
      holdsOp(graph, Op::CustomGradient))
    fail("the graph holds gradient rules, so the bprop stage must run before '{}'", pass.name);
  Stopwatch stopwatch;
  pass.run(graph);
  report_.times.push_back({pass.name, stopwatch.lap()});
  blameFailure(pass.name, [&] { verifyChanges(graph); });
  report_.times.push_back({"verify", stopwatch.lap()});
  if (afterPass)
    afterPass(pass, graph);
}

void Pipeline::runStage(Graph &graph, Stage stage) {
  if (stage == Stage::Import)
    return;
  for (const BoundPass &pass : passes_)
    if (pass.stage == stage)
      runPass(graph, pass);
  Stopwatch stopwatch;
  eliminateDeadCode(graph);
  normalize(graph);
  // A graph that skipped selection, as in a test of one stage, has no rows to be checked against.
  const bool selected = graph.header.stage >= Stage::Select;
  if (selected && (stage == Stage::Ref || stage == Stage::Fuse))
    verifyForTarget(graph, backend_, options_.device);
  graph.header.stage = std::max(graph.header.stage, stage);
  report_.times.push_back({"end of stage", stopwatch.lap()});
}

void Pipeline::run(Graph &graph, std::string_view name) {
  runNamed(graph, name);
  if (report_.budget)
    requireBudgetMet(*report_.budget, *options_.memoryBudget);
}

void Pipeline::runNamed(Graph &graph, std::string_view name) {
  if (const std::optional<Stage> stage = parseStage(name))
    return runStage(graph, *stage);
  std::vector<std::string> known;
  for (const BoundPass &pass : passes_) {
    if (pass.name == name)
      return runPass(graph, pass);
    known.emplace_back(pass.name);
    known.emplace_back(stageName(pass.stage));
  }
  fail("unknown pass {}{} (`gradfuse opt --list-passes` shows them all)", quote(name),
       suggest(name, known));
}

} // namespace gradfuse
