#include "Commands.h"
#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Driver/CompileFlags.h"
#include "gradfuse/Driver/Details.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"

#include <fmt/format.h>

#include <cstdlib>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace gradfuse::tool {

/// Each pass frees a graph and builds the next, so freed memory is best kept, and merged at once.
static void tuneAllocator() {
#ifdef __GLIBC__
  mallopt(M_MXFAST, 0);
  mallopt(M_MMAP_THRESHOLD, 1 << 25);
  mallopt(M_TRIM_THRESHOLD, 1 << 28);
#endif
}

/// The parts that are below a hundredth of the total go unnamed, except the first two.
static std::string describeMemory(const MemoryUse &memory) {
  std::string text = fmt::format("{} for a run: {} arena, {} weights", formatBytes(memory.total),
                                 formatBytes(memory.arena), formatBytes(memory.weights));
  for (const auto &[bytes, name] : {std::pair(memory.state, "state"),
                                    {memory.inputs, "inputs"},
                                    {memory.outputs, "outputs"},
                                    {memory.constants, "constants"},
                                    {memory.scratch, "scratch"}})
    if (bytes > memory.total / 100)
      text += fmt::format(", {} {}", formatBytes(bytes), name);
  return text;
}

static std::string describeSummary(const CompileSummary &summary) {
  const TrainingReport &training = summary.passes.training;
  std::string text =
      fmt::format("  target     {}, {}, -O{}, {} codegen\n", targetName(summary.target),
                  precisionName(summary.precision), summary.level, codegenName(summary.codegen));
  text += fmt::format("  variables  {} with {}\n",
                      plural(static_cast<std::int64_t>(training.variables.size()), "tensor"),
                      plural(training.variableElements, "element"));
  if (const std::int64_t count = training.untrainedWeights + summary.storedConstants;
      count > 0 && !training.variables.empty())
    text += fmt::format("  untrained  {}; `gradfuse inspect MODEL` says why\n",
                        plural(count, "float tensor"));
  if (const std::vector<std::string> &entries = summary.entries; entries.size() > 1)
    text += fmt::format("  entries    {}; the launches below are those of {}\n", entries.size(),
                        quote(entries.front()));
  text += fmt::format("  kernels    {} before fusion, {} after ({} fused, {} distinct{})\n",
                      summary.beforeFusion.all.launches, summary.afterFusion.all.launches,
                      summary.afterFusion.fused, summary.distinctFusedKernels,
                      summary.entries.size() > 1 ? " in all entries" : "");
  if (!summary.opsWithoutCall.empty())
    text += fmt::format("  no call    {}, which MindSpore has no operator for\n",
                        fmt::join(summary.opsWithoutCall, ", "));
  text += fmt::format("  TransData  {}\n", summary.afterFusion.transData);
  if (const std::optional<BudgetReport> &budget = summary.passes.budget)
    text += budget->unboundedBytes == summary.arenaBytes
                ? "  recompute  nothing; the arena fits as it is\n"
                : fmt::format("  recompute  {} more, about {:.0f}% more time; the arena was {}\n",
                              plural(budget->addedLaunches, "kernel"), 100 * budget->addedTime,
                              formatBytes(budget->unboundedBytes));
  return text + fmt::format("  memory     {}\n", describeMemory(summary.memory));
}

void compileCommand(CommandLine &line) {
  Stopwatch stopwatch;
  std::string folder;
  CompileOptions options;
  FlagTable flags;
  flags.add("o=DIR", folder, "The output folder");
  addCompileFlags(flags, options);
  const std::vector<std::string> paths = line.parse(
      std::move(flags),
      {"MODEL -o DIR",
       "Compiles a .pt2, ONNX or MindIR model, text IR or an AKG kernel to a training step.\n\n"
       "  gradfuse compile model.onnx -o out --loss=softmax-ce --optimizer=momentum\n"});
  const std::string model = paths.empty() ? "" : paths.front();
  if (model.empty() || folder.empty())
    fail("compile needs a model and an output folder: gradfuse compile MODEL -o DIR");
  refuseFolder(model);

  tuneAllocator();
  options.threads = line.threads();
  const CompileSummary summary = compile(model, folder, options, line.terminal().diagnostics());
  if (!line.terminal().quiet)
    print(fmt::format("Compiled {} to {}\n{}  time       {:.0f} ms\n", model, folder,
                      describeSummary(summary), stopwatch.lap() * 1000));
  print(describeDetails(options, summary.passes));
}

} // namespace gradfuse::tool
