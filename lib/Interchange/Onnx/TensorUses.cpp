#include "Onnx/TensorUses.h"

#include "gradfuse/Support/Limits.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::onnx {
namespace {

/// Inputs `first` to `last` of an op.
struct InputUse {
  std::string_view opType;
  std::size_t first, last;
  unsigned use;
};

constexpr auto inputUses = std::to_array<InputUse>({
    {"Add", 0, 1, AsOffset},
    {"BatchNormalization", 1, 2, AsLayerWeight},
    {"BatchNormalization", 3, 4, AsStatistic},
    {"CastLike", 1, 1, 0},
    {"Clip", 1, 2, AsBound},
    {"Conv", 1, 2, AsLayerWeight},
    {"ConvTranspose", 1, 2, AsLayerWeight},
    {"DequantizeLinear", 1, 1, AsSetting},
    {"Div", 0, 1, AsFactor},
    {"Dropout", 1, 1, AsSetting},
    {"Einsum", 0, SIZE_MAX, AsLayerWeight},
    {"Equal", 0, 1, AsSetting},
    {"Exp", 0, 0, AsLogarithm},
    {"GRU", 1, 3, AsLayerWeight},
    {"GRU", 5, 5, AsInitialState},
    {"Gather", 0, 0, AsTable},
    {"Gemm", 0, 2, AsLayerWeight},
    {"Greater", 0, 1, AsSetting},
    {"GreaterOrEqual", 0, 1, AsSetting},
    {"GroupNormalization", 1, 2, AsLayerWeight},
    {"InstanceNormalization", 1, 2, AsLayerWeight},
    {"LSTM", 1, 3, AsLayerWeight},
    {"LSTM", 5, 6, AsInitialState},
    {"LayerNormalization", 1, 2, AsLayerWeight},
    {"Less", 0, 1, AsSetting},
    {"LessOrEqual", 0, 1, AsSetting},
    {"MatMul", 0, 1, AsLayerWeight},
    {"Mul", 0, 1, AsFactor},
    {"NegativeLogLikelihoodLoss", 2, 2, AsSetting},
    {"OneHot", 0, 2, AsSetting},
    {"PRelu", 1, 1, AsLayerWeight},
    {"Pad", 2, 2, AsBound},
    {"Pow", 1, 1, AsBound},
    {"QuantizeLinear", 1, 1, AsSetting},
    {"RMSNormalization", 1, 1, AsLayerWeight},
    {"RNN", 1, 3, AsLayerWeight},
    {"RNN", 5, 5, AsInitialState},
    {"Range", 0, 2, AsSetting},
    {"Resize", 1, 3, AsSetting},
    {"RotaryEmbedding", 1, 2, AsSetting},
    {"Shape", 0, 0, 0},
    {"SoftmaxCrossEntropyLoss", 2, 2, AsSetting},
    {"Softplus", 0, 0, AsLogarithm},
    {"Upsample", 1, 1, AsSetting},
    {"Where", 1, 2, AsBound},
});

unsigned useOf(std::string_view opType, std::size_t input) {
  for (const InputUse &row : inputUses)
    if (row.opType == opType && input >= row.first && input <= row.last)
      return row.use;
  return AsOther;
}

bool passesOnFirstInput(const ModelNode &node) {
  constexpr std::array opTypes{"Cast",    "CastLike", "Expand",  "Flatten",   "Identity",
                               "Reshape", "Slice",    "Squeeze", "Transpose", "Unsqueeze"};
  return node.outputs.size() == 1 && llvm::is_contained(opTypes, node.opType);
}

class UseFinder {
public:
  explicit UseFinder(const Model &model) : model_(model) {}

  std::vector<unsigned> find(const ModelGraph &graph, llvm::ArrayRef<std::string_view> names,
                             int depth) {
    std::vector<unsigned> uses(names.size());
    llvm::DenseMap<llvm::StringRef, std::size_t> origins;
    for (std::size_t index = 0; index < names.size(); ++index)
      origins[names[index]] = index;
    // The model's inputs, and what follows from them before any layer.
    llvm::DenseSet<llvm::StringRef> raw;
    for (const ModelInput &input : depth == 0 ? openInputs(graph) : std::vector<ModelInput>())
      raw.insert(input.name);
    forEachNode(graph, [&](const ModelNode &node) {
      const bool readsRaw =
          !node.inputs.empty() && node.outputs.size() == 1 && raw.contains(node.inputs[0]);
      const bool scalesRaw = readsRaw && (node.opType == "Sub" || node.opType == "Div");
      if (scalesRaw || (readsRaw && passesOnFirstInput(node)))
        raw.insert(node.outputs[0]);
      for (std::size_t input = 0; input < node.inputs.size(); ++input) {
        const auto found = origins.find(node.inputs[input]);
        if (found == origins.end())
          continue;
        const std::size_t origin = found->second;
        if (const Function *function = model_.functionFor(node))
          uses[origin] |= useByFunction(*function, input, depth);
        else if (input == 0 && passesOnFirstInput(node))
          origins[node.outputs[0]] = origin;
        else
          uses[origin] |= useOf(node.opType, input) | (scalesRaw ? AsInputScaling : 0U);
      }
    });
    return uses;
  }

private:
  unsigned useByFunction(const Function &function, std::size_t input, int depth) {
    // The empty entry stops a function that calls itself.
    const auto [entry, isNew] = byFunction_.try_emplace(&function);
    if (isNew && depth < limits::nesting) {
      Names inputs;
      for (const ModelInput &formal : function.body.inputs)
        inputs.push_back(formal.name);
      entry->second = find(function.body, inputs, depth + 1);
    }
    const unsigned use = input < entry->second.size() ? entry->second[input] : 0;
    return use != 0 ? use : AsOther;
  }

  const Model &model_;
  std::map<const Function *, std::vector<unsigned>> byFunction_;
};

} // namespace

std::vector<unsigned> findUses(const Model &model, llvm::ArrayRef<std::string_view> names) {
  return UseFinder(model).find(model.graph, names, 0);
}

} // namespace gradfuse::onnx
