#include "CompileFlags.h"

#include "gradfuse/IR/Builder.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/MapVector.h>

namespace gradfuse::tool {

template <class Enum>
static cl::OptionEnumValue choice(const char *name, Enum value, const char *help) {
  return {name, static_cast<int>(value), help};
}

enum class OptimizerKind { None, Sgd, Momentum, Adam, AdamW, Lamb };

struct CompileFlags::Declarations {
  using Text = cl::opt<std::string>;
  using Texts = cl::list<std::string>;
  using Switch = cl::opt<bool>;
  struct Number : cl::opt<double> {
    Number(const char *name, const char *help, cl::OptionCategory &category)
        : cl::opt<double>(llvm::StringRef(name), cl::desc(help), cl::cat(category)) {}
  };

  ShapeFlags shapes;

  cl::OptionCategory device{"Target"};
  cl::opt<TargetKind> target{"target",
                             cl::desc("What to compile for (default: the file's own, or ascend)"),
                             cl::cat(device),
                             cl::values(choice("ascend", TargetKind::Ascend, "process aicore"),
                                        choice("gpu", TargetKind::Gpu, "process cuda"),
                                        choice("cpu", TargetKind::Cpu, "process cpu"))};
  cl::opt<Precision> precision{
      "precision", cl::desc("Default: mixed on ascend, fp32 elsewhere"), cl::cat(device),
      cl::values(choice("fp32", Precision::Fp32, "the model's own types"),
                 choice("mixed", Precision::Mixed, "convolutions and matrix products in float16"))};
  cl::opt<WeightLayout> weightLayout{
      "weight-layout", cl::desc("How weights lie while running"), cl::cat(device),
      cl::values(choice("device", WeightLayout::Device, "as their kernels want them (default)"),
                 choice("plain", WeightLayout::Plain, "as in the model"))};
  cl::opt<LayoutSearch> layout{
      "layout", cl::desc("How formats are chosen"), cl::cat(device),
      cl::values(choice("global", LayoutSearch::Global, "over the whole graph (default)"),
                 choice("greedy", LayoutSearch::Greedy, "node by node, as MindSpore does"))};
  Texts opInfo{"op-info", cl::desc("Extends or overrides the target's op table"),
               cl::value_desc("FILE"), cl::cat(device)};

  Text name{"name",
            cl::desc("For cpu: the prefix of the C files and symbols (default: the model's stem)"),
            cl::value_desc("NAME"), cl::cat(device)};
  Text cpu{
      "cpu",
      cl::desc("For cpu: generic, avx2, avx512 or neon (default: as the C compiler's flags say)"),
      cl::value_desc("KIND"), cl::cat(device)};

  cl::OptionCategory gradients{"Gradients"};
  cl::opt<GradSet> grad{
      "grad", cl::desc("Which tensors get gradients"), cl::cat(gradients),
      cl::values(choice("weights", GradSet::Weights, "the trainable weights (default)"),
                 choice("inputs", GradSet::Inputs, "the float inputs"),
                 choice("all", GradSet::All, "both"),
                 choice("none", GradSet::None, "forward only"))};
  Texts wrt{"wrt", cl::desc("Replaces that set; @N is the input at position N"),
            cl::value_desc("GLOB"), cl::cat(gradients)};
  Texts freeze{"freeze", cl::desc("Subtracts from that set"), cl::value_desc("GLOB"),
               cl::cat(gradients)};
  Texts renames{"rename", cl::desc("Renames a tensor of the model"), cl::value_desc("OLD=NEW"),
                cl::cat(gradients)};

  cl::OptionCategory trainingGroup{"Training"};
  cl::opt<LossKind> loss{
      "loss", cl::desc("Adds the input `labels` and the output `loss`"), cl::cat(trainingGroup),
      cl::values(choice("softmax-ce", LossKind::SoftmaxCrossEntropy,
                        "cross-entropy of logits and int64 classes"),
                 choice("mse", LossKind::MeanSquaredError, "mean squared error"),
                 choice("bce", LossKind::BinaryCrossEntropy, "binary cross-entropy of logits"))};
  Text lossOn{"loss-on", cl::desc("The tensor that the loss reads (default: the first output)"),
              cl::value_desc("TENSOR"), cl::cat(trainingGroup)};
  cl::opt<std::int64_t> classAxis{"class-axis", cl::desc("Its axis of classes (default: the last)"),
                                  cl::value_desc("N"), cl::cat(trainingGroup)};
  cl::opt<OptimizerKind> optimizer{
      "optimizer", cl::desc("Updates the weights in place"), cl::cat(trainingGroup),
      cl::values(choice("sgd", OptimizerKind::Sgd, "plain gradient descent"),
                 choice("momentum", OptimizerKind::Momentum, "with momentum"),
                 choice("adam", OptimizerKind::Adam, "Adam"),
                 choice("adamw", OptimizerKind::AdamW, "Adam with decoupled weight decay"),
                 choice("lamb", OptimizerKind::Lamb, "LAMB"))};
  Number learningRate{"lr", "The default of the run-time input `lr`", trainingGroup};
  Number momentum{"momentum", "Of --optimizer=momentum", trainingGroup};
  Number beta1{"beta1", "Decay of the first moment", trainingGroup};
  Number beta2{"beta2", "Decay of the second moment", trainingGroup};
  Number epsilon{"epsilon", "Added to the root of the second moment", trainingGroup};
  Number weightDecay{"weight-decay", "As in PyTorch", trainingGroup};
  Number clipNorm{"clip-norm", "Scales gradients down to this global norm", trainingGroup};
  Number lossScale{"loss-scale", "Scales the loss, and skips an update that overflows",
                   trainingGroup};
  cl::opt<std::int64_t> seed{"seed", cl::desc("For dropout and --new-head"), cl::value_desc("N"),
                             cl::cat(trainingGroup)};
  Switch trainMode{"train-mode", cl::desc("BatchNorm uses batch statistics, unless it is frozen"),
                   cl::cat(trainingGroup)};
  Text newHead{"new-head", cl::desc("Cuts the model at a tensor and adds a linear layer"),
               cl::value_desc("TENSOR:CLASSES"), cl::cat(trainingGroup)};

  cl::OptionCategory fusion{"Fusion"};
  cl::opt<unsigned> level{"O",
                          cl::Prefix,
                          cl::init(2),
                          cl::desc("0 to 3 (default 2); -O0 fuses nothing"),
                          cl::value_desc("LEVEL"),
                          cl::cat(fusion)};
  Text graphKernelFlags{"graph-kernel-flags", cl::desc("MindSpore's flag string"),
                        cl::value_desc("FLAGS"), cl::cat(fusion)};
  Switch explainFusion{"explain-fusion", cl::desc("Says why each edge was left unfused"),
                       cl::cat(fusion)};

  cl::OptionCategory seeing{"Looking inside"};
  cl::opt<DumpLevel> dumps{
      "dump-ir", cl::init(DumpLevel::Stages), cl::desc("What compile writes to DIR/ir"),
      cl::cat(seeing),
      cl::values(choice("none", DumpLevel::None, "nothing"),
                 choice("stages", DumpLevel::Stages, "the graph after each stage (default)"),
                 choice("passes", DumpLevel::Passes, "also after each pass"))};
  Switch dumpBprop{"dump-bprop", cl::desc("Writes each gradient rule's expansion to DIR/ir/bprop"),
                   cl::cat(seeing)};
  Switch noBpropCache{"no-bprop-cache", cl::desc("Expands every rule afresh"), cl::cat(seeing)};
  cl::opt<Inference> inference{
      "infer", cl::init(Inference::Lazy), cl::desc("When rules infer types"), cl::cat(seeing),
      cl::values(choice("lazy", Inference::Lazy, "when asked for (default)"),
                 choice("immediate", Inference::Immediate, "for each node as it is made"))};
  Switch stats{"stats", cl::desc("Prints cache hits and inference counts"), cl::cat(seeing)};
  Switch timePasses{"time-passes", cl::desc("Prints where the time went"), cl::cat(seeing)};

  TrainingOptions training() const;
};

TrainingOptions CompileFlags::Declarations::training() const {
  TrainingOptions options;
  options.grad = ifGiven(grad);
  options.wrt.assign(wrt.begin(), wrt.end());
  options.freeze.assign(freeze.begin(), freeze.end());
  options.loss = loss;
  options.lossOn = ifGiven(lossOn);
  options.classAxis = ifGiven(classAxis);
  options.optimizer = {.name = std::array{"", "sgd", "momentum", "adam", "adamw",
                                          "lamb"}[static_cast<int>(optimizer.getValue())],
                       .learningRate = ifGiven(learningRate),
                       .momentum = ifGiven(momentum),
                       .beta1 = ifGiven(beta1),
                       .beta2 = ifGiven(beta2),
                       .epsilon = ifGiven(epsilon),
                       .weightDecay = ifGiven(weightDecay),
                       .clipNorm = ifGiven(clipNorm),
                       .lossScale = ifGiven(lossScale)};
  if (ifGiven(newHead)) {
    constexpr std::string_view form = "--new-head=TENSOR:CLASSES";
    const auto [tensor, classes] = splitAtLastColon(newHead, form);
    options.newHead = NewHead{tensor, parseCount(classes, form)};
  }
  options.trainMode = trainMode;
  options.seed = seed;
  options.autodiff.inference = inference;
  options.autodiff.noCache = noBpropCache;
  options.autodiff.dumpRules = dumpBprop;
  return options;
}

CompileFlags::CompileFlags() : flags_(std::make_unique<Declarations>()) {}
CompileFlags::~CompileFlags() = default;

CompileOptions CompileFlags::options() const {
  const Declarations &flags = *flags_;
  CompileOptions options;
  options.target = ifGiven(flags.target);
  options.precision = ifGiven(flags.precision);
  options.level = static_cast<int>(flags.level);
  options.name = ifGiven(flags.name);
  if (ifGiven(flags.cpu)) {
    options.cpu = parseCpuKind(flags.cpu);
    if (!options.cpu)
      fail("unknown --cpu {}; use generic, avx2, avx512 or neon", quote(flags.cpu));
  }
  options.dumps = flags.dumps;
  for (const llvm::StringRef rename : flags.renames) {
    const auto [from, to] = rename.rsplit('=');
    if (from.empty() || to.empty())
      fail("expected --rename=OLD=NEW, found {}", quote(rename));
    options.renames.push_back({from.str(), to.str()});
  }
  options.import = flags.shapes.options();
  options.training = flags.training();
  options.device.weightLayout = flags.weightLayout;
  options.device.layout = flags.layout;
  options.device.opInfoFiles.assign(flags.opInfo.begin(), flags.opInfo.end());
  options.fusion.graphKernelFlags = flags.graphKernelFlags;
  options.fusion.explain = flags.explainFusion;
  return options;
}

std::string CompileFlags::details(const PipelineReport &report) const {
  std::string text;
  for (const std::string &edge : report.fusion.unfusedEdges)
    text += edge + '\n';
  if (flags_->stats)
    text +=
        fmt::format("bprop rules expanded: {}\nbprop cache hits: {}\nbprop nodes inferred: {}\n",
                    report.training.autodiff.rulesExpanded, report.training.autodiff.cacheHits,
                    report.training.autodiff.nodesInferred);
  if (flags_->timePasses) {
    llvm::MapVector<llvm::StringRef, double> totals;
    for (const PassTime &time : report.times)
      totals[time.pass] += time.seconds;
    for (const auto &[pass, seconds] : totals)
      text += fmt::format("{:8.1f} ms  {}\n", seconds * 1000, pass.str());
  }
  return text;
}

} // namespace gradfuse::tool
