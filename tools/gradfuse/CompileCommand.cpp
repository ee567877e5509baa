#include "Commands.h"
#include "CompileFlags.h"
#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"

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

static std::string describeSummary(const CompileSummary &summary) {
  const TrainingReport &training = summary.passes.training;
  std::string text =
      fmt::format("  target     {}, {}, -O{}\n", targetName(summary.target),
                  summary.precision == Precision::Mixed ? "mixed" : "fp32", summary.level);
  text += fmt::format("  variables  {} with {}\n",
                      plural(static_cast<std::int64_t>(training.variables.size()), "tensor"),
                      plural(training.variableElements, "element"));
  text += fmt::format("  kernels    {} before fusion, {} after ({} fused, {} distinct)\n",
                      summary.beforeFusion.all.launches, summary.afterFusion.all.launches,
                      summary.afterFusion.fused, summary.distinctFusedKernels);
  text += fmt::format("  TransData  {}\n", summary.afterFusion.transData);
  return text + fmt::format("  memory     {} arena, {} weights\n", formatBytes(summary.arenaBytes),
                            formatBytes(summary.weightBytes));
}

void compileCommand(const CommandLine &line) {
  Stopwatch stopwatch;
  cl::opt<std::string> model(cl::Positional, cl::desc("MODEL -o DIR"));
  cl::opt<std::string> folder("o", cl::desc("The output folder"), cl::value_desc("DIR"));
  cl::opt<std::string> depfile("depfile",
                               cl::desc("Lists the files that were read, for Make and Ninja"),
                               cl::value_desc("FILE"));
  cl::opt<bool> compress("compress", cl::desc("Writes dumps and the kernel graph as .zst"));
  const CompileFlags flags;
  line.parse("Compiles an ONNX or MindIR model, text IR or an AKG kernel to a kernel graph.\n\n"
             "  gradfuse compile model.onnx -o out --loss=softmax-ce --optimizer=momentum\n");
  if (model.empty() || folder.empty())
    fail("compile needs a model and an output folder: gradfuse compile MODEL -o DIR");
  refuseFolder(model);

  tuneAllocator();
  CompileOptions options = flags.options();
  options.depfile = depfile;
  options.compress = compress;
  options.threads = line.threads();
  const CompileSummary summary = compile(model, folder, options, line.terminal().diagnostics());
  if (!line.terminal().quiet)
    print(fmt::format("Compiled {} to {}\n{}  time       {:.0f} ms\n", model.getValue(),
                      folder.getValue(), describeSummary(summary), stopwatch.lap() * 1000));
  print(flags.details(summary.passes));
}

} // namespace gradfuse::tool
