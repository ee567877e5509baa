#include "Commands.h"
#include "gradfuse/Driver/Run.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"

#include <cstdio>

namespace gradfuse::tool {
namespace {

struct RunFlags {
  RunOptions options() const;

  cl::opt<std::string> path{cl::Positional, cl::desc("PATH")};
  cl::opt<std::string> inputs{"inputs", cl::desc("The input tensors, as safetensors"),
                              cl::value_desc("FILE")};
  cl::opt<std::string> outputs{"outputs", cl::desc("Where the last step's outputs go"),
                               cl::value_desc("FILE")};
  cl::opt<std::string> loadWeights{"load-weights",
                                   cl::desc("Weights and optimizer state to start from"),
                                   cl::value_desc("FILE")};
  cl::opt<std::string> saveWeights{"save-weights", cl::desc("Where weights and optimizer state go"),
                                   cl::value_desc("FILE")};
  cl::opt<std::string> engine{"engine", cl::desc("What computes the kernels"),
                              cl::value_desc("reference"), cl::init("reference")};
  cl::opt<std::int64_t> seed{"seed", cl::desc("For --shuffle, and for Dropout in a model"),
                             cl::value_desc("N")};

  cl::OptionCategory data{"Data sets"};
  cl::opt<std::int64_t> steps{"steps", cl::desc("How many batches to run (default: one epoch)"),
                              cl::value_desc("N"), cl::cat(data)};
  cl::opt<std::int64_t> epochs{"epochs", cl::desc("How many passes to make over the data"),
                               cl::value_desc("N"), cl::cat(data)};
  cl::opt<bool> shuffle{"shuffle", cl::desc("Takes the rows in a new order in each epoch"),
                        cl::cat(data)};
  cl::list<std::string> collect{"collect", cl::desc("Gathers these outputs over every row"),
                                cl::value_desc("GLOB"), cl::cat(data)};
  cl::opt<std::string> metric{"metric", cl::desc("Scores an output against the tensor `labels`"),
                              cl::value_desc("accuracy"), cl::cat(data)};

  ShapeFlags shapes;
};

RunOptions RunFlags::options() const {
  if (path.empty())
    fail("run needs a compiled folder, a model or a kernel: gradfuse run PATH --inputs FILE");
  if (engine == "native")
    fail("--engine=native needs generated C, which this version lacks; use --engine=reference");
  if (engine != "reference")
    fail("unknown engine {}; use --engine=reference", quote(engine));
  if (metric.getNumOccurrences() > 0 && metric != "accuracy")
    fail("unknown metric {}; use --metric=accuracy", quote(metric));
  return {.path = path,
          .inputs = inputs,
          .outputs = outputs,
          .loadWeights = loadWeights,
          .saveWeights = saveWeights,
          .steps = ifGiven(steps),
          .epochs = ifGiven(epochs),
          .shuffle = shuffle,
          .seed = seed,
          .collect = {collect.begin(), collect.end()},
          .accuracy = !metric.empty(),
          .import = shapes.options()};
}

/// A line for the first step, for each twentieth of the run, and whenever ten seconds have passed.
class ProgressPrinter {
public:
  void operator()(const StepProgress &progress) {
    silentSeconds_ += stopwatch_.lap();
    const bool isDue = progress.step == 1 || progress.step == progress.steps ||
                       progress.step % ceilDiv(progress.steps, 20) == 0 || silentSeconds_ > 10;
    if (progress.steps == 1 || !isDue)
      return;
    silentSeconds_ = 0;
    const std::string loss = progress.loss ? fmt::format("  loss {:.6g}", *progress.loss) : "";
    std::fputs(fmt::format("step {}/{}{}\n", progress.step, progress.steps, loss).c_str(), stderr);
  }

private:
  Stopwatch stopwatch_;
  double silentSeconds_ = 0;
};

} // namespace

void runCommand(const CommandLine &line) {
  RunFlags flags;
  line.parse(
      "Runs a compiled folder, a model or an AKG kernel on this machine's CPU.\n\n"
      "  gradfuse run out --inputs data.safetensors --epochs 3 --save-weights w.safetensors\n");
  const RunOptions options = flags.options();
  const RunSummary summary = run(options, terminalDiagnostics(), ProgressPrinter());

  std::string text = fmt::format("Ran {}\n", plural(summary.steps, "step"));
  if (summary.loss)
    text += fmt::format("  loss      {:.6g}\n", *summary.loss);
  if (summary.accuracy)
    text += fmt::format("  accuracy  {:.4f}\n", *summary.accuracy);
  // Standard output may be where the tensors went.
  if (options.outputs != "/dev/stdout" && options.saveWeights != "/dev/stdout")
    print(text);
}

} // namespace gradfuse::tool
