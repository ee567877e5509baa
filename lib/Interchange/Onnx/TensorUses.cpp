#include "Onnx/TensorUses.h"

#include "gradfuse/Support/Limits.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::onnx {
namespace {

/// Inputs `first` to `last` of an op. The first row that fits counts.
struct InputUse {
  std::string_view opType;
  std::size_t first, last;
  unsigned use;
};

constexpr auto inputUses = std::to_array<InputUse>({
    {"Add", 0, 1, AsOffset},
    {"BatchNormalization", 1, 2, AsLayerWeight},
    {"BatchNormalization", 3, 4, AsStatistic},
    {"Bernoulli", 0, 0, AsSetting},
    {"CastLike", 1, 1, 0},
    {"Clip", 1, 2, AsBound},
    {"Conv", 1, 2, AsLayerWeight},
    {"ConvInteger", 0, 1, AsQuantized},
    {"ConvInteger", 2, 3, AsScale},
    {"ConvTranspose", 1, 2, AsLayerWeight},
    {"DequantizeLinear", 0, 0, AsQuantized},
    {"DequantizeLinear", 1, 2, AsScale},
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
    {"MatMulInteger", 0, 1, AsQuantized},
    {"MatMulInteger", 2, 3, AsScale},
    {"Mul", 0, 1, AsFactor},
    {"NegativeLogLikelihoodLoss", 2, 2, AsSetting},
    {"OneHot", 0, 2, AsSetting},
    {"PRelu", 1, 1, AsLayerWeight},
    {"Pad", 2, 2, AsBound},
    {"Pow", 1, 1, AsBound},
    {"QLinearConv", 3, 3, AsQuantized},
    {"QLinearConv", 8, 8, AsQuantized},
    {"QLinearConv", 1, 7, AsScale},
    {"QLinearMatMul", 0, 0, AsQuantized},
    {"QLinearMatMul", 3, 3, AsQuantized},
    {"QLinearMatMul", 1, 7, AsScale},
    {"QuantizeLinear", 1, 2, AsScale},
    {"RMSNormalization", 1, 1, AsLayerWeight},
    {"RNN", 1, 3, AsLayerWeight},
    {"RNN", 5, 5, AsInitialState},
    {"RandomNormalLike", 0, 0, 0},
    {"RandomUniformLike", 0, 0, 0},
    {"Range", 0, 2, AsSetting},
    {"Resize", 1, 3, AsSetting},
    {"RoiAlign", 1, 1, AsSetting},
    {"RotaryEmbedding", 1, 2, AsSetting},
    {"STFT", 2, 2, AsSetting},
    {"Shape", 0, 0, 0},
    {"SimplifiedLayerNormalization", 1, 1, AsLayerWeight},
    {"SoftmaxCrossEntropyLoss", 2, 2, AsSetting},
    {"Softplus", 0, 0, AsLogarithm},
    {"Upsample", 1, 1, AsSetting},
    {"Where", 1, 2, AsBound},
    {"com.microsoft.Attention", 1, 2, AsLayerWeight},
    {"com.microsoft.BiasGelu", 1, 1, AsLayerWeight},
    {"com.microsoft.DequantizeLinear", 0, 0, AsQuantized},
    {"com.microsoft.DequantizeLinear", 1, 2, AsScale},
    {"com.microsoft.DynamicQuantizeMatMul", 1, 1, AsQuantized},
    {"com.microsoft.DynamicQuantizeMatMul", 2, 3, AsScale},
    {"com.microsoft.DynamicQuantizeMatMul", 4, 4, AsLayerWeight},
    {"com.microsoft.EmbedLayerNormalization", 2, 4, AsTable},
    {"com.microsoft.EmbedLayerNormalization", 5, 6, AsLayerWeight},
    {"com.microsoft.FastGelu", 1, 1, AsLayerWeight},
    {"com.microsoft.FusedConv", 1, 2, AsLayerWeight},
    {"com.microsoft.FusedGemm", 0, 2, AsLayerWeight},
    {"com.microsoft.FusedMatMul", 0, 1, AsLayerWeight},
    {"com.microsoft.MatMulIntegerToFloat", 0, 1, AsQuantized},
    {"com.microsoft.MatMulIntegerToFloat", 2, 5, AsScale},
    {"com.microsoft.MatMulIntegerToFloat", 6, 6, AsLayerWeight},
    {"com.microsoft.MatMulNBits", 1, 1, AsQuantized},
    {"com.microsoft.MatMulNBits", 2, 3, AsScale},
    {"com.microsoft.MatMulNBits", 5, 5, AsLayerWeight},
    {"com.microsoft.MultiHeadAttention", 3, 3, AsLayerWeight},
    {"com.microsoft.QAttention", 1, 1, AsQuantized},
    {"com.microsoft.QAttention", 2, 2, AsLayerWeight},
    {"com.microsoft.QAttention", 3, 7, AsScale},
    {"com.microsoft.QEmbedLayerNormalization", 2, 6, AsQuantized},
    {"com.microsoft.QEmbedLayerNormalization", 8, 17, AsScale},
    {"com.microsoft.QGemm", 3, 3, AsQuantized},
    {"com.microsoft.QGemm", 6, 6, AsQuantized},
    {"com.microsoft.QGemm", 1, 8, AsScale},
    {"com.microsoft.QLinearAdd", 0, 0, AsQuantized},
    {"com.microsoft.QLinearAdd", 3, 3, AsQuantized},
    {"com.microsoft.QLinearAdd", 1, 7, AsScale},
    {"com.microsoft.QLinearConcat", 0, SIZE_MAX, AsScale},
    {"com.microsoft.QLinearGlobalAveragePool", 1, 4, AsScale},
    {"com.microsoft.QLinearLeakyRelu", 1, 4, AsScale},
    {"com.microsoft.QLinearMul", 0, 0, AsQuantized},
    {"com.microsoft.QLinearMul", 3, 3, AsQuantized},
    {"com.microsoft.QLinearMul", 1, 7, AsScale},
    {"com.microsoft.QLinearSigmoid", 1, 4, AsScale},
    {"com.microsoft.QuantizeLinear", 1, 2, AsScale},
    {"com.microsoft.RotaryEmbedding", 2, 3, AsSetting},
    {"com.microsoft.SkipLayerNormalization", 0, 1, AsOffset},
    {"com.microsoft.SkipLayerNormalization", 2, 4, AsLayerWeight},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 0, 1, AsOffset},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 2, 3, AsLayerWeight},
    {"com.microsoft.TransposeMatMul", 0, 1, AsLayerWeight},
});

unsigned useOf(const ModelNode &node, std::size_t input) {
  const std::string opType = qualifiedOp(node);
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

/// Follows the arithmetic that quantizers write around integer products.
class QuantizedArithmetic {
public:
  /// Nodes must come in order.
  void visit(const ModelNode &node) {
    if (node.outputs.empty())
      return;
    if (node.opType == "DynamicQuantizeLinear" && node.outputs.size() > 1)
      unscaled_.insert(node.outputs[1]);
    else if (node.opType == "MatMulInteger" || node.opType == "ConvInteger" ||
             ((node.opType == "Cast" || node.opType == "Add") && readsUnscaled(node)))
      unscaled_.insert(node.outputs[0]);
    else if (node.opType == "Gather" && !node.inputs.empty())
      tables_[node.outputs[0]] = node.inputs[0];
  }

  /// Whether what else the node reads is the scale of a weight.
  bool appliesScale(const ModelNode &node) const {
    return node.opType == "Mul" && readsUnscaled(node);
  }

  /// The table whose rows the node dequantizes. Empty if there is none.
  llvm::StringRef dequantizedTable(const ModelNode &node) const {
    const bool dequantizes = node.opType == "DequantizeLinear" && !node.inputs.empty();
    return dequantizes ? tables_.lookup(node.inputs[0]) : llvm::StringRef();
  }

private:
  bool readsUnscaled(const ModelNode &node) const {
    return !unscaled_.empty() && llvm::any_of(node.inputs, [&](std::string_view name) {
      return unscaled_.contains(name);
    });
  }

  /// Integer sums, and the scales that are measured for their operands.
  llvm::DenseSet<llvm::StringRef> unscaled_;
  /// For the result of each Gather, its table.
  llvm::DenseMap<llvm::StringRef, llvm::StringRef> tables_;
};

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
    QuantizedArithmetic quantized;
    forEachNode(graph, [&](const ModelNode &node) {
      quantized.visit(node);
      if (const llvm::StringRef table = quantized.dequantizedTable(node);
          !table.empty() && origins.count(table))
        uses[origins[table]] |= AsQuantized;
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
        else if (quantized.appliesScale(node))
          uses[origin] |= AsScale;
        else
          uses[origin] |= useOf(node, input) | (scalesRaw ? AsInputScaling : 0U);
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
