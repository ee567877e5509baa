// ONNX has no words for `detach`, `no_grad` or `padding_idx`, but the FX nodes have.
#include "Onnx/TrainingFacts.h"

#include "Common/StoredData.h"
#include "Onnx/FxNode.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse::onnx {
namespace {

bool isDetach(llvm::StringRef fxName) { return opOfFxName(fxName) == "detach"; }

void recoverSettings(ModelNode &node, const FxNode &origin) {
  const llvm::ArrayRef<llvm::StringRef> arguments = origin.arguments;
  if (std::int64_t row = -1; node.opType == "Gather" && origin.op == "embedding" &&
                             arguments.size() > 2 && !arguments[2].getAsInteger(10, row) &&
                             row >= 0)
    factsOf(node).paddingRow = row;
  if (node.opType != "BatchNormalization" || !origin.isBatchNorm() || arguments.size() < 7)
    return;
  const bool hasMode = arguments[5] == "True" || arguments[5] == "False";
  factsOf(node).usesBatchStatistics = arguments[5] == "True";
  if (double momentum = 0; !arguments[hasMode ? 6 : 5].getAsDouble(momentum))
    factsOf(node).momentum = momentum;
}

class CutRestorer {
public:
  CutRestorer(Model &model, const StoredValues &stored)
      : graph_(model.graph), signature_(model.graph) {
    for (const StoredValue &one : stored) {
      const llvm::StringRef placeholder = signature_.placeholderOf(one.nameInPyTorch());
      makers_[one.name] = placeholder.empty() ? llvm::StringRef(one.name) : placeholder;
      if (one.storage == Storage::TrainedWeight)
        learned_.insert(one.name);
      else
        fixed_.insert(one.name);
    }
    for (const auto [input, placeholder] : llvm::zip(openInputs(graph_), signature_.userInputs()))
      makers_[input.name] = placeholder;
    for (ModelNode &node : graph_.nodes) {
      const FxNode &origin = origins_.emplace_back(fxNodeOf(node));
      groups_[origin.name].push_back(&node);
      for (const std::string_view output : node.outputs)
        makers_[output] = origin.name;
    }
  }

  void run(const Diagnostics &diagnostics) {
    // A model that is generated code all over has no regions. One with 16-bit casts is autocast.
    const bool hasRegions = llvm::any_of(origins_,
                                         [](const FxNode &origin) {
                                           return !origin.op.empty() && !origin.isInRegion;
                                         }) &&
                            llvm::none_of(llvm::zip(graph_.nodes, origins_), [](const auto &pair) {
                              return std::get<1>(pair).isInRegion && castsToHalf(std::get<0>(pair));
                            });
    std::vector<std::string> assumed, unplaced;
    for (auto [node, origin] : llvm::zip(graph_.nodes, origins_)) {
      recoverSettings(node, origin);
      const bool learns = llvm::any_of(
          namesReadBy(node), [&](std::string_view name) { return learned_.contains(name); });
      const bool isInRegion = hasRegions && origin.isInRegion;
      if (isInRegion && learns)
        assumed.emplace_back(node.name);
      if (isInRegion || isDetachItself(node, origin))
        factsOf(node).isDetached = true;
      else if (learns && node.opType != "Shape")
        learned_.insert(node.outputs.begin(), node.outputs.end());
      if (&node == groups_[origin.name].front() && !placeCuts(origin))
        unplaced.emplace_back(node.name);
    }
    if (!assumed.empty())
      diagnostics.warn(
          fmt::format("the nodes {} were in a no_grad or an autocast region, and ONNX does not say "
                      "which; no_grad is assumed, so export to .pt2 if that is wrong",
                      quoteList(assumed)));
    if (!unplaced.empty())
      diagnostics.warn(
          fmt::format("an input of {} was detached, and the exporter has lost which, so training "
                      "will differ; export to .pt2, or with optimize=False",
                      quoteList(unplaced)));
  }

private:
  static bool castsToHalf(const ModelNode &node) {
    return node.opType == "Cast" && llvm::any_of(node.attributes, [](const Attribute &attribute) {
             const auto *type = std::get_if<std::int64_t>(&attribute.value);
             return type && attribute.name == "to" && elementTypeName(*type).ends_with("float16");
           });
  }

  static bool isDetachItself(const ModelNode &node, const FxNode &origin) {
    llvm::StringRef name = node.name;
    return node.opType == "Identity" &&
           (origin.op == "detach" || (name.consume_front("node_") && isDetach(name)));
  }

  /// Finds the inputs that came through a `detach` which the optimizer has removed.
  bool placeCuts(const FxNode &origin) {
    const llvm::SmallVector<llvm::StringRef> references = origin.references();
    const auto isLostCut = [&](llvm::StringRef name) {
      return isDetach(name) && groups_.count(name) == 0 && makers_.count(name) == 0;
    };
    if (llvm::none_of(references, isLostCut))
      return true;
    const std::vector<ModelNode *> &group = groups_[origin.name];
    if (ModelNode &node = *group.front();
        group.size() == 1 && origin.op != "addmm" && origin.op != "rsub") {
      for (std::size_t input = 0; input < node.inputs.size(); ++input)
        if (isLostCut(node.opType == "Concat" && input < references.size()
                          ? references[input]
                          : origin.referenceAt(input)))
          factsOf(node).detachedInputs.push_back(input);
      return node.facts &&
             std::ssize(node.facts->detachedInputs) == llvm::count_if(references, isLostCut);
    }
    // Otherwise they are the inputs that no argument names, if no other argument is gone.
    llvm::StringSet<> seen, strangers;
    std::vector<std::pair<ModelNode *, std::size_t>> cuts;
    for (ModelNode *node : group) {
      for (std::size_t input = 0; input < node->inputs.size(); ++input) {
        const llvm::StringRef name = node->inputs[input], maker = makers_.lookup(name);
        seen.insert(maker);
        if (!name.empty() && !fixed_.contains(name) && maker != origin.name &&
            !llvm::is_contained(references, maker)) {
          cuts.emplace_back(node, input);
          strangers.insert(name);
        }
      }
    }
    if (llvm::any_of(
            references,
            [&](llvm::StringRef name) { return !isLostCut(name) && !seen.contains(name); }) ||
        static_cast<std::ptrdiff_t>(strangers.size()) != llvm::count_if(references, isLostCut))
      return false;
    for (const auto &[node, input] : cuts)
      factsOf(*node).detachedInputs.push_back(input);
    return true;
  }

  ModelGraph &graph_;
  FxSignature signature_;
  std::vector<FxNode> origins_;
  /// The ONNX nodes of each FX node.
  llvm::StringMap<std::vector<ModelNode *>> groups_;
  /// For each tensor, the FX node that it came from.
  llvm::StringMap<llvm::StringRef> makers_;
  /// The tensors that a gradient would flow through, and the stored ones that get none.
  llvm::StringSet<> learned_, fixed_;
};

} // namespace

void recoverTrainingFacts(Model &model, const StoredValues &stored,
                          const Diagnostics &diagnostics) {
  if (model.producer == "pytorch")
    CutRestorer(model, stored).run(diagnostics);
}

} // namespace gradfuse::onnx
