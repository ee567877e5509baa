#include "gradfuse/Driver/Pipeline.h"
#include "gradfuse/Backends/Backends.h"

#include "Normalize.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Transforms/Transforms.h"

namespace gradfuse {

static CompileOptions resolveOptions(CompileOptions options, TargetKind target) {
  if (options.level < 0 || options.level > 3)
    fail("there is no -O{}; the levels are -O0 to -O3", options.level);
  if ((options.name || options.cpu) && target != TargetKind::Cpu)
    fail("--{} cannot apply: only --target=cpu writes C", options.name ? "name" : "cpu");
  options.device.opInfoTexts.clear();
  for (const std::string &path : options.device.opInfoFiles)
    options.device.opInfoTexts.push_back(mapFile(path));
  options.target = target;
  options.fusion.backend = &backendOf(target);
  if (!options.precision)
    options.precision = target == TargetKind::Ascend ? Precision::Mixed : Precision::Fp32;
  options.device.mixedPrecision = options.precision == Precision::Mixed;
  options.device.level = options.fusion.level = options.level;
  return options;
}

template <class Options, class Report>
void Pipeline::addSteps(Stage stage, llvm::ArrayRef<Pass<PassContext<Options, Report>>> passes,
                        const Options &options, Report &report) {
  const PassContext<Options, Report> context{options, diagnostics_, report};
  for (const auto &pass : passes)
    steps_.push_back({stage, pass.name, pass.summary,
                      [context, run = pass.run](Graph &graph) { run(graph, context); }});
}

Pipeline::Pipeline(CompileOptions options, TargetKind target, const Diagnostics &diagnostics)
    : options_(resolveOptions(std::move(options), target)), diagnostics_(diagnostics) {
  using enum Stage;
  const Step constants{Simplify, "fold-constants", "computes ops that read only constants",
                       propagateConstants};
  const Step algebra{Simplify, "algebra", "applies exact identities", simplifyAlgebra};
  const Step cse{Simplify, "cse", "merges equal nodes", eliminateCommonSubexpressions};
  const Step dce{Simplify, "dce", "removes dead nodes", eliminateDeadCode};
  Step sink{Bprop, "sink-reshapes", "keeps matrices two-dimensional between products",
            sinkReshapes};

  steps_ = {
      {Bprop, "recognize", "finds GeLU and LayerNorm that were spelled out", recognizeComposites},
      sink};
  addSteps(Bprop, bpropPasses(), options_.training, report_.training);
  sink.stage = Simplify;
  steps_.insert(steps_.end(), {constants, algebra, sink, cse, dce});
  addSteps(Simplify, rewritePasses(), options_.device, report_.target);
  steps_.push_back(cse);
  addSteps(Select, selectPasses(), options_.device, report_.target);
  addSteps(Ref, refPasses(), options_.device, report_.target);
  addSteps(Fuse, fusePasses(), options_.fusion, report_.fusion);
  addSteps(Fuse, unfusedPasses(), options_.device, report_.target);
  steps_.push_back({Plan, "schedule", "orders the kernels, and makes in-place writes safe",
                    [&facts = backendOf(target).facts](Graph &graph) { schedule(graph, facts); }});
}

/// The input was verified, so a graph that fails a check now is gradfuse's own fault.
template <class Check> static void blameFailure(std::string_view culprit, Check check) {
  try {
    check();
  } catch (const Error &error) {
    failInternal("'{}' left an invalid graph: {}", culprit, error.what());
  }
}

void Pipeline::runStep(Graph &graph, const Step &step) {
  Stopwatch stopwatch;
  step.run(graph);
  report_.times.push_back({step.name, stopwatch.lap()});
  blameFailure(step.name, [&] { verifyChanges(graph); });
  report_.times.push_back({"verify", stopwatch.lap()});
  if (afterPass)
    afterPass(step, graph);
}

void Pipeline::runStage(Graph &graph, Stage stage) {
  if (stage == Stage::Import)
    return;
  for (const Step &step : steps_)
    if (step.stage == stage)
      runStep(graph, step);
  Stopwatch stopwatch;
  eliminateDeadCode(graph);
  normalize(graph);
  // A graph that skipped selection, as in a test of one stage, has no rows to be checked against.
  const bool selected = graph.header.stage >= Stage::Select;
  if (selected && (stage == Stage::Ref || stage == Stage::Fuse))
    verifyForTarget(graph, options_.device);
  graph.header.stage = std::max(graph.header.stage, stage);
  report_.times.push_back({"end of stage", stopwatch.lap()});
}

void Pipeline::run(Graph &graph, std::string_view name) {
  if (const std::optional<Stage> stage = parseStage(name))
    return runStage(graph, *stage);
  std::vector<std::string> known;
  for (const Step &step : steps_) {
    if (step.name == name)
      return runStep(graph, step);
    known.emplace_back(step.name);
    known.emplace_back(stageName(step.stage));
  }
  fail("unknown pass {}{} (`gradfuse opt --list-passes` shows them all)", quote(name),
       suggest(name, known));
}

} // namespace gradfuse
