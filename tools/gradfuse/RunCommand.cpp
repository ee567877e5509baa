#include "Commands.h"
#include "Progress.h"
#include "gradfuse/Driver/CompileFlags.h"
#include "gradfuse/Run/Run.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace gradfuse::tool {
namespace {

/// A name and a path may both hold `=`, so the text is split where a file that exists follows.
void parseNpyInput(llvm::StringRef given, std::string_view /*form*/,
                   std::map<std::string, std::string> &files) {
  const std::string text = given.str();
  std::size_t split = text.find('=');
  if (split == std::string::npos)
    fail("--input needs NAME=FILE.npy, but got {}; a safetensors file goes with --inputs",
         quote(text));
  while (split != text.rfind('=') && !pathExists(text.substr(split + 1)))
    split = text.find('=', split + 1);
  if (!files.emplace(text.substr(0, split), text.substr(split + 1)).second)
    fail("--input gives {} twice", quote(text.substr(0, split)));
}

FlagTable runFlags(RunOptions &options) {
  FlagTable flags;
  flags.add("inputs=FILE", options.inputs, "The input tensors, as safetensors or .npz");
  flags.addParsed("input=NAME=FILE.npy", options.npyInputs, "One input tensor, as a NumPy file",
                  parseNpyInput);
  flags.add("outputs=FILE", options.outputs, "Where the last step's outputs go");
  flags.add("seed=N", options.seed, "For --shuffle, and for Dropout in a model");

  flags.heading("Weights");
  flags.add("load-weights=FILE", options.loadWeights,
            "Weights and optimizer state to start from; later files win");
  flags.add("save-weights=FILE", options.saveWeights, "Where weights and optimizer state go");
  flags.add("save-every=N", options.saveEvery, "Writes --save-weights every N steps");
  flags.add("save-trained=FILE", options.saveTrained, "Where the trained weights alone go");
  flags.add("save-model=OUT.onnx", options.saveModel,
            "Where the source model with the trained weights goes");

  flags.heading("Engines and checks");
  flags.add("check=MODEL", options.check,
            "Compares a folder's first step with the unoptimized model");
  flags.add("check-gradients", options.checksGradients,
            "Compares the first step's gradient rules with finite differences");
  flags.addChoice(
      "engine=KIND", options.engine, "What computes the kernels",
      {{"native", Engine::Native, "the folder's C or CUDA (default for a folder that has some)"},
       {"reference", Engine::Reference, "gradfuse's own executor"}});
  flags.add("profile", options.profile, "Prints what each kernel costs on the native engine");

  flags.heading("Learning rate");
  flags.addChoice("lr-schedule=KIND", options.lrSchedule,
                  "Lowers the rate to zero over the run's updates",
                  {{"linear", LrSchedule::Linear, "in a straight line"},
                   {"cosine", LrSchedule::Cosine, "along half a cosine"}});
  flags.add("warmup=N", options.warmup, "First raises the rate from zero over N updates");

  flags.heading("Data sets");
  flags.add("steps=N", options.steps, "How many batches to run (default: one epoch)");
  flags.add("epochs=N", options.epochs, "How many passes to make over the data");
  flags.add("shuffle", options.shuffle, "Takes the rows in a new order in each epoch");
  flags.add("trim=INPUT", options.trim,
            "Cuts each batch to the shortest compiled length that holds this mask");
  flags.add("validate=FILE", options.validate,
            "Scores this data after each epoch, on the evaluation entries");
  flags.add("eval", options.evaluates, "Runs the evaluation entries instead of training");
  flags.add("collect=GLOB", options.collect, "Gathers these outputs over every row");
  flags.addChoice("metric=KIND", options.accuracy, "Scores an output against the tensor `labels`",
                  {{"accuracy", true, "the share of labels that are predicted right"}});
  addShapeFlags(flags, options.import);
  return flags;
}

/// The user's command, with the checkpoint to load and the steps that are left.
std::string commandToResume(llvm::ArrayRef<std::string> words, const RunOptions &options,
                            std::int64_t stepsLeft) {
  std::string command = fmt::format("gradfuse run --load-weights={} --steps={}",
                                    shellWord(options.saveWeights), stepsLeft);
  for (std::size_t i = 0; i < words.size(); ++i) {
    const llvm::StringRef word = words[i], name = word.ltrim('-').split('=').first;
    if (!words[i].starts_with('-') ||
        (name != "load-weights" && name != "steps" && name != "epochs"))
      command += " " + shellWord(word);
    else if (!word.contains('='))
      ++i;
  }
  return command;
}

std::string describeStop(const RunSummary &summary, const RunOptions &options,
                         llvm::ArrayRef<std::string> words) {
  const std::string text =
      fmt::format("stopped after step {} of {}", summary.steps, summary.steps + summary.stepsLeft);
  if (options.saveWeights.empty())
    return text + "; without --save-weights there is no checkpoint to resume from";
  return fmt::format("{}, and saved {}; resume with\n  {}{}", text, options.saveWeights,
                     summary.ranks > 1 ? fmt::format("mpirun -n {} ", summary.ranks) : "",
                     commandToResume(words, options, summary.stepsLeft));
}

std::string describeScore(const ValidationScore &score) {
  std::string text = "validation";
  if (score.step > 0)
    text += score.epoch > 0 ? fmt::format(" after epoch {}", score.epoch)
                            : fmt::format(" after step {}", score.step);
  if (score.loss)
    text += fmt::format("  loss {:.6g}", *score.loss);
  if (score.accuracy)
    text += fmt::format("  accuracy {:.4f}", *score.accuracy);
  return text + "\n";
}

/// --quiet leaves only what a flag asked for, and the native engine's time, which scripts read.
std::string describeRun(const RunSummary &summary, bool quiet) {
  std::string text = summary.profile;
  if (!quiet)
    text += fmt::format("Ran {}{}\n", plural(summary.steps, "step"),
                        summary.ranks > 1 ? " on " + plural(summary.ranks, "rank") : "");
  if (summary.loss && !quiet)
    text += fmt::format("  loss      {:.6g}\n", *summary.loss);
  if (summary.accuracy)
    text += fmt::format("  accuracy  {:.4f}\n", *summary.accuracy);
  if (summary.checkedNodes && !quiet)
    text += fmt::format("  gradients agree with finite differences at {}\n",
                        plural(*summary.checkedNodes, "node"));
  if (summary.checkError && !quiet)
    text += fmt::format("  check     passed; the largest relative error is {:.2g}\n",
                        *summary.checkError);
  if (summary.engine == Engine::Native || !quiet)
    text += fmt::format("step_ms: {:.4f}\n", summary.stepSeconds * 1000);
  return text;
}

} // namespace

void runCommand(CommandLine &line) {
  RunOptions options;
  const std::vector<std::string> paths = line.parse(
      runFlags(options),
      {"PATH",
       "Runs a compiled folder, a model or an AKG kernel on this machine. Under mpirun, it is one\n"
       "rank of a folder that was compiled with --data-parallel.\n\n"
       "  gradfuse run out --inputs data.safetensors --epochs 3 --save-weights w.safetensors\n"});
  if (paths.empty() || paths.front().empty())
    fail("run needs a compiled folder, a model or a kernel: gradfuse run PATH --inputs FILE");
  options.path = folderIfStamp(paths.front());
  options.threads = line.threads();
  const Terminal terminal = line.terminal();
  Progress progress(hasLiveLine());
  const Diagnostics messages = terminal.diagnostics();
  const Diagnostics diagnostics([&](Severity severity, const std::string &message) {
    progress.endLine();
    severity == Severity::Note ? messages.note(message) : messages.warn(message);
  });
  // Standard output may be where the tensors go.
  const std::array files{options.outputs, options.saveWeights, options.saveTrained,
                         options.saveModel};
  const bool mayPrint = !llvm::is_contained(files, "/dev/stdout");
  const auto onStep = [&](const StepProgress &step) {
    if (!terminal.quiet && terminal.format == MessageFormat::Text)
      progress.show(step);
  };
  const auto onScore = [&](const ValidationScore &score) {
    progress.endLine();
    std::fputs(describeScore(score).c_str(), mayPrint ? stdout : stderr);
    std::fflush(stdout);
  };
  const RunSummary summary = run(options, diagnostics, onStep, onScore);
  if (summary.rank == 0 && summary.stepsLeft > 0)
    diagnostics.warn(describeStop(summary, options, line.words()));
  else if (summary.rank == 0 && mayPrint && summary.steps > 0)
    print(describeRun(summary, terminal.quiet));
  // A rank that died would have the launcher kill rank 0, which may still be writing.
  if (summary.signal != 0 && summary.ranks > 1)
    std::exit(128 + summary.signal);
  // A shell goes on with its script unless the command has died of the signal.
  if (summary.signal != 0) {
    std::signal(summary.signal, SIG_DFL);
    std::raise(summary.signal);
  }
}

} // namespace gradfuse::tool
