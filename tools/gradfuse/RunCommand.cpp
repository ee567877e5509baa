#include "Commands.h"
#include "gradfuse/Run/Run.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Stopwatch.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <array>
#include <cstdio>

namespace gradfuse::tool {
namespace {

struct RunFlags {
  RunOptions options() const;

  cl::opt<std::string> path{cl::Positional, cl::desc("PATH")};
  cl::opt<std::string> inputs{"inputs", cl::desc("The input tensors, as safetensors"),
                              cl::value_desc("FILE")};
  cl::list<std::string> npyInputs{"input", cl::desc("One input tensor, as a NumPy file"),
                                  cl::value_desc("NAME=FILE.npy")};
  cl::opt<std::string> outputs{"outputs", cl::desc("Where the last step's outputs go"),
                               cl::value_desc("FILE")};
  cl::opt<std::string> loadWeights{"load-weights",
                                   cl::desc("Weights and optimizer state to start from"),
                                   cl::value_desc("FILE")};
  cl::opt<std::string> saveWeights{"save-weights", cl::desc("Where weights and optimizer state go"),
                                   cl::value_desc("FILE")};
  cl::opt<std::string> saveModel{"save-model",
                                 cl::desc("Where the source model with the trained weights goes"),
                                 cl::value_desc("OUT.onnx")};
  cl::opt<std::string> check{"check",
                             cl::desc("Compares a folder's first step with the unoptimized model"),
                             cl::value_desc("MODEL")};
  cl::opt<std::string> engine{
      "engine", cl::desc("What computes the kernels (default: native for cpu folders)"),
      cl::value_desc("reference|native")};
  cl::opt<bool> profile{"profile", cl::desc("Prints what each kernel costs on the native engine")};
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

std::optional<Engine> parseEngine(const std::optional<std::string> &name) {
  if (!name)
    return std::nullopt;
  if (name != "reference" && name != "native")
    fail("unknown engine {}; use --engine=reference or --engine=native", quote(*name));
  return name == "native" ? Engine::Native : Engine::Reference;
}

/// A name and a path may both hold `=`, so each is split where a file that exists follows.
std::map<std::string, std::string> parseNpyInputs(llvm::ArrayRef<std::string> flags) {
  std::map<std::string, std::string> files;
  for (const std::string &flag : flags) {
    std::size_t split = flag.find('=');
    if (split == std::string::npos)
      fail("--input needs NAME=FILE.npy, but got {}; a safetensors file goes with --inputs",
           quote(flag));
    while (split != flag.rfind('=') && !pathExists(flag.substr(split + 1)))
      split = flag.find('=', split + 1);
    if (!files.emplace(flag.substr(0, split), flag.substr(split + 1)).second)
      fail("--input gives {} twice", quote(flag.substr(0, split)));
  }
  return files;
}

RunOptions RunFlags::options() const {
  if (path.empty())
    fail("run needs a compiled folder, a model or a kernel: gradfuse run PATH --inputs FILE");
  if (metric.getNumOccurrences() > 0 && metric != "accuracy")
    fail("unknown metric {}; use --metric=accuracy", quote(metric));
  return {.path = folderIfStamp(path),
          .inputs = inputs,
          .outputs = outputs,
          .loadWeights = loadWeights,
          .saveWeights = saveWeights,
          .saveModel = saveModel,
          .npyInputs = parseNpyInputs(npyInputs),
          .check = check,
          .engine = parseEngine(ifGiven(engine)),
          .profile = profile,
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

/// Under --quiet, what a flag asked for, and the native engine's time, which scripts read.
std::string describeRun(const RunSummary &summary, bool quiet) {
  std::string text = summary.profile;
  if (!quiet)
    text += fmt::format("Ran {}\n", plural(summary.steps, "step"));
  if (summary.loss && !quiet)
    text += fmt::format("  loss      {:.6g}\n", *summary.loss);
  if (summary.accuracy)
    text += fmt::format("  accuracy  {:.4f}\n", *summary.accuracy);
  if (summary.checkError && !quiet)
    text += fmt::format("  check     passed; the largest relative error is {:.2g}\n",
                        *summary.checkError);
  if (summary.engine == Engine::Native || !quiet)
    text += fmt::format("step_ms: {:.4f}\n", summary.stepSeconds * 1000);
  return text;
}

} // namespace

void runCommand(const CommandLine &line) {
  RunFlags flags;
  line.parse(
      "Runs a compiled folder, a model or an AKG kernel on this machine's CPU.\n\n"
      "  gradfuse run out --inputs data.safetensors --epochs 3 --save-weights w.safetensors\n");
  RunOptions options = flags.options();
  options.threads = line.threads();
  const Terminal terminal = line.terminal();
  std::function<void(const StepProgress &)> onStep;
  if (!terminal.quiet && terminal.format == MessageFormat::Text)
    onStep = ProgressPrinter();
  const RunSummary summary = run(options, terminal.diagnostics(), onStep);
  // Standard output may be where the tensors went.
  const std::array files{options.outputs, options.saveWeights, options.saveModel};
  if (!llvm::is_contained(files, "/dev/stdout"))
    print(describeRun(summary, terminal.quiet));
}

} // namespace gradfuse::tool
