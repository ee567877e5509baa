// What torch.onnx.export or a quantizer has done to parameters, and cannot be undone.
#include "Onnx/FxNode.h"
#include "Onnx/TrainingFacts.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse::onnx {
namespace {

using OrderedNames = llvm::SetVector<llvm::StringRef>;

void warnOfLoss(const OrderedNames &names, std::string_view fate, const Diagnostics &diagnostics) {
  if (!names.empty())
    diagnostics.warn(
        fmt::format("the exporter has {}: {}. Training will differ from PyTorch's; export to .pt2, "
                    "or to ONNX with optimize=False (do_constant_folding=False if dynamo=False)",
                    fate, quoteList(std::vector<std::string>(names.begin(), names.end()))));
}

std::vector<std::string> quantizedWeights(const StoredValues &stored) {
  std::vector<std::string> names;
  for (const StoredValue &one : stored)
    if (one.storage != Storage::Constant && !isFloat(one.value.type().dtype))
      names.emplace_back(one.name);
  return names;
}

class LossFinder {
public:
  explicit LossFinder(const ModelGraph &graph) : graph_(graph), signature_(graph) {}

  void reviewTensors(const StoredValues &stored) {
    llvm::StringSet<> inParts;
    for (const StoredValue &one : stored) {
      const Folding folding(graph_, signature_, one.name);
      known_.insert(one.name);
      known_.insert(folding.steps.begin(), folding.steps.end());
      present_.insert(folding.parameters.begin(), folding.parameters.end());
      if (!folding.onlyRearranges())
        foldedThrough.insert(folding.parameters.begin(), folding.parameters.end());
      const llvm::StringRef name = one.nameInPyTorch();
      if (!signature_.isParameter(name))
        inParts.insert(folding.parameters.begin(), folding.parameters.end());
      else if (!whole_.insert(name).second)
        copied.insert(name);
    }
    for (const llvm::StringRef name : signature_.parameters())
      if (whole_.contains(name) && inParts.contains(name) && !foldedThrough.contains(name))
        copied.insert(name);
  }

  void reviewNodes() {
    llvm::StringMap<OrderedNames> readers;
    std::vector<FxNode> origins;
    for (const ModelNode &node : graph_.nodes)
      known_.insert(origins.emplace_back(fxNodeOf(node)).name);
    const auto isLostArithmetic = [&](llvm::StringRef name) {
      constexpr std::array absorbing{"add", "sub", "mul", "div", "expand", "repeat"};
      return !known_.contains(name) && llvm::is_contained(absorbing, opOfFxName(name));
    };
    bool hasLostArithmetic = llvm::any_of(signature_.userOutputs(), isLostArithmetic);
    for (const auto [node, origin] : llvm::zip(graph_.nodes, origins)) {
      // The older exporter notes nothing, but numbers the filters that it has computed.
      if (node.opType.starts_with("Conv") && node.inputs.size() > 1 &&
          node.inputs[1].starts_with("onnx::Conv") && known_.contains(node.inputs[1]))
        foldedIntoFilter.insert(node.inputs[1]);
      for (const llvm::StringRef name : origin.references()) {
        hasLostArithmetic |= isLostArithmetic(name);
        const FxSignature::Attribute *attribute = signature_.find(name);
        if (!attribute || !attribute->isParameter())
          continue;
        readers[attribute->target].insert(origin.name);
        if (origin.isBatchNorm() && node.opType != "BatchNormalization" &&
            origin.rule.contains("FuseBatchNorm"))
          foldedIntoFilter.insert(attribute->target);
        else if (!isStored(attribute->target))
          dropped.insert(attribute->target);
      }
    }
    // No node reads the second name of a tied weight either.
    std::size_t mayBeTied = 0;
    for (const auto &entry : readers)
      mayBeTied += entry.second.size() - 1;
    for (const llvm::StringRef name : signature_.parameters())
      if (!isStored(name) && readers.count(name) == 0)
        unread.insert(name);
    if (!hasLostArithmetic || unread.size() <= mayBeTied)
      unread.clear();
  }

  OrderedNames foldedThrough, foldedIntoFilter, copied, dropped, unread;

private:
  bool isStored(llvm::StringRef parameter) const {
    return whole_.contains(parameter) || present_.contains(parameter);
  }

  const ModelGraph &graph_;
  FxSignature signature_;
  /// The parameters that are stored as they are, and those that went into a stored tensor.
  llvm::StringSet<> whole_, present_;
  /// The FX nodes and tensors of which the file has a trace.
  llvm::StringSet<> known_;
};

} // namespace

void warnOfLostParameters(const Model &model, const StoredValues &stored,
                          const Diagnostics &diagnostics) {
  const std::vector<std::string> quantized = quantizedWeights(stored);
  if (!quantized.empty())
    diagnostics.note(fmt::format("quantized weights are not trained, but pass gradients on: {}",
                                 quoteList(quantized)));
  if (model.producer != "pytorch" && model.graph.signature.empty())
    return;
  LossFinder finder(model.graph);
  finder.reviewTensors(stored);
  finder.reviewNodes();
  warnOfLoss(finder.foldedThrough, "stored a function of these parameters in their place",
             diagnostics);
  warnOfLoss(finder.foldedIntoFilter, "folded a normalization into the layer before it",
             diagnostics);
  warnOfLoss(finder.copied, "stored these parameters twice, and the copies will drift apart",
             diagnostics);
  // A quantizer renames the parameters that it replaces.
  if (!quantized.empty())
    return;
  warnOfLoss(finder.dropped, "dropped these parameters, or merged them with others", diagnostics);
  warnOfLoss(finder.unread, "dropped these parameters, unless they are tied or unused",
             diagnostics);
}

} // namespace gradfuse::onnx
