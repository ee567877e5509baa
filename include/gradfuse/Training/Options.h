// What a user may ask of the bprop stage: the options, and their rows in the option table.
#pragma once

#include "gradfuse/Autodiff/Autodiff.h"
#include "gradfuse/Support/Flags.h"
#include "gradfuse/Training/LossGraph.h"

namespace gradfuse {

enum class GradSet : std::uint8_t { None, Weights, Inputs, All };
enum class LossKind : std::uint8_t {
  None,
  SoftmaxCrossEntropy,
  MeanSquaredError,
  BinaryCrossEntropy,
  NextToken,
  Output
};

enum class PoolKind : std::uint8_t { First, Mean, Last };

struct NewHead {
  std::string tensor;
  std::int64_t classes = 0;
};

void parseNewHead(llvm::StringRef text, std::string_view form, std::optional<NewHead> &head);

/// The output `name` is the gradient of the sum of the tensor `y` with respect to the tensor `x`.
struct Derivative {
  std::string name, y, x;
};

void parseDerivative(llvm::StringRef text, std::string_view form,
                     std::vector<Derivative> &derivatives);
void parseLossGraph(llvm::StringRef text, std::string_view form, std::optional<LossGraph> &loss);

/// Globs of weights, each with the factor of their learning rate.
using RateScales = std::vector<std::pair<std::string, double>>;

void parseRateScale(llvm::StringRef text, std::string_view form, RateScales &scales);

FlagChoices<std::string> optimizerChoices();

struct OptimizerOptions {
  /// As --optimizer spells it, or empty for a step that updates no weight.
  std::string name;
  /// A setting that is unset takes the optimizer's own default.
  std::optional<double> learningRate, momentum, beta1, beta2, epsilon, weightDecay;
  std::optional<double> clipNorm, lossScale;
  /// Globs of the weights that do not decay.
  std::vector<std::string> noDecay;
  RateScales rateScales;
};

struct TrainingOptions {
  /// Unset means Weights, or None for a graph that is a kernel or already holds an optimizer.
  std::optional<GradSet> grad;
  /// Globs, or "@N" for the input at position N.
  std::vector<std::string> wrt, freeze;
  std::vector<Derivative> derivatives;

  LossKind loss = LossKind::None;
  std::optional<LossGraph> lossGraph;
  std::optional<std::string> lossOn;
  std::optional<std::int64_t> classAxis;
  bool lossOnly = false;
  /// Whether the program has evaluation entries. The driver sets this.
  bool isValidated = false;
  OptimizerOptions optimizer;

  /// The step updates the weights only on every so many calls.
  std::optional<std::int64_t> accumulate;
  /// Whether several ranks share each batch.
  bool dataParallel = false;
  /// Globs of the weights that get adapters.
  std::vector<std::string> lora;
  std::optional<std::int64_t> loraRank;
  std::optional<double> loraAlpha;

  std::optional<NewHead> newHead;
  /// How the new head makes one row of a sequence, and the input that is zero at its padding.
  std::optional<PoolKind> pool;
  std::optional<std::string> poolMask;
  bool trainMode = false, evalMode = false;
  std::int64_t seed = 0;

  AutodiffOptions autodiff;

  /// The names by which the options refer to tensors, which passes must therefore keep.
  std::vector<std::string> namedTensors() const;
  bool hasLoss() const { return loss != LossKind::None || lossGraph; }
  bool hasOptimizer() const { return !optimizer.name.empty(); }
  /// Whether the user asked for something that only the bprop stage can do.
  bool needsBpropStage() const {
    return grad.value_or(GradSet::None) != GradSet::None || !wrt.empty() || !freeze.empty() ||
           !derivatives.empty() || hasLoss() || hasOptimizer() || newHead || !lora.empty() ||
           trainMode || evalMode || dataParallel;
  }

  /// Adds a row for each option to the table of lib/Driver/OptionTable.h. A row gives the option
  /// its flag, its help, its place in the C++ API and its key in report.json.
  template <class Table> void addRows(Table &table);
};

template <class Table> void TrainingOptions::addRows(Table &table) {
  table.heading("Gradients");
  table.addChoice("grad=SET", grad, "Which tensors get gradients",
                  {{"weights", GradSet::Weights, "the trainable weights (default)"},
                   {"inputs", GradSet::Inputs, "the float inputs"},
                   {"all", GradSet::All, "both"},
                   {"none", GradSet::None, "forward only"}});
  table.add("wrt=GLOB", wrt, "Replaces that set; @N is the input at position N");
  table.add("freeze=GLOB", freeze, "Subtracts from that set");
  table.addParsed("derivative=NAME=Y,X", derivatives,
                  "Adds the output NAME, the gradient of the sum of Y with respect to X",
                  parseDerivative);

  table.heading("Loss");
  table.addChoice(
      "loss=KIND", loss, "Adds the output `loss`, and the input `labels` if it needs them",
      {{"softmax-ce", LossKind::SoftmaxCrossEntropy, "cross-entropy of logits and int64 classes"},
       {"mse", LossKind::MeanSquaredError, "mean squared error"},
       {"bce", LossKind::BinaryCrossEntropy, "binary cross-entropy of logits"},
       {"next-token", LossKind::NextToken, "cross-entropy of each position and the next label"},
       {"output", LossKind::Output, "the mean of a loss that the model computes"}});
  table.addParsed("loss-graph=FILE", lossGraph,
                  "A second model is the loss; its inputs take the tensors of their names",
                  parseLossGraph);
  table.add("loss-on=TENSOR", lossOn, "The tensor that the loss reads (default: the first output)");
  table.add("class-axis=N", classAxis, "That tensor's axis of classes (default: the last)");
  table.add("loss-only", lossOnly, "Leaves the model's own outputs out of the step");

  table.heading("Optimizer");
  table.addChoice("optimizer=KIND", optimizer.name, "Updates the weights in place",
                  optimizerChoices());
  table.add("lr=X", optimizer.learningRate,
            "The learning rate (default 0.001); the input `lr` overrides it");
  table.add("momentum=X", optimizer.momentum,
            "For --optimizer=momentum: the share of the last update that is kept");
  table.add("beta1=X", optimizer.beta1, "Decay of the first moment");
  table.add("beta2=X", optimizer.beta2, "Decay of the second moment");
  table.add("epsilon=X", optimizer.epsilon, "Added to the root of the second moment");
  table.add("weight-decay=X", optimizer.weightDecay, "Shrinks the weights, as in PyTorch");
  table.add("no-decay=GLOB", optimizer.noDecay, "Exempts these weights from decay");
  table.addParsed("lr-scale=GLOB=F", optimizer.rateScales,
                  "Multiplies the learning rate of these weights by F", parseRateScale);
  table.add("clip-norm=X", optimizer.clipNorm, "Scales gradients down to this global norm");
  table.add("loss-scale=X", optimizer.lossScale,
            "Scales the loss, and skips an update that overflows");

  table.heading("Dropout and BatchNorm");
  table.add("seed=N", seed, "For dropout and --new-head");
  table.add("train-mode", trainMode, "BatchNorm uses batch statistics, unless it is frozen");
  table.add("eval-mode", evalMode, "Turns dropout off, and BatchNorm uses its running statistics");

  table.heading("Large batches");
  table.add("accumulate=N", accumulate, "Updates on every Nth step, as one batch N times as large");
  table.add("data-parallel", dataParallel,
            "Under mpirun, N ranks train as one batch N times as large");

  table.heading("Fine-tuning");
  table.add("lora=GLOB", lora, "Trains only adapters, on the weights of these matrix products");
  table.add("lora-rank=N", loraRank, "The rank of the adapters (default 8)");
  table.add("lora-alpha=X", loraAlpha, "Adapters are scaled by this over their rank (default 8)");
  table.addParsed("new-head=TENSOR:CLASSES", newHead,
                  "Cuts the model at a tensor and adds a linear layer", parseNewHead);
  table.addChoice("pool=KIND", pool, "What the new head reads of each sequence",
                  {{"first", PoolKind::First, "the first position"},
                   {"mean", PoolKind::Mean, "the mean of the positions"},
                   {"last", PoolKind::Last, "the last position"}});
  table.add("pool-mask=INPUT", poolMask, "The input that is zero where --pool must skip padding");
}

} // namespace gradfuse
