// torch.onnx.export merges equal tensors, drops zero biases and transposes matrices. The FX node
// that each ONNX node came from still names the parameters that it read, and so tells what to undo.
#include "Onnx/FxNode.h"
#include "Onnx/Initializers.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse::onnx {
namespace {

/// The exporter merges only tensors up to this size.
constexpr std::int64_t largestMerged = 1024;

/// Which argument of an FX op the inputs of an ONNX op are, from `first` on.
struct ArgumentRow {
  /// A part of the FX op's name.
  std::string_view fxOp, opType;
  std::size_t first, count, firstArgument;
};

constexpr auto argumentRows = std::to_array<ArgumentRow>({
    {"linear", "MatMul", 1, 1, 1},
    {"linear", "Gemm", 1, 2, 1},
    {"linear", "Add", 1, 1, 2},
    {"addmm", "Gemm", 0, 2, 1},
    {"addmm", "Gemm", 2, 1, 0},
    {"conv", "Conv", 1, 2, 1},
    {"conv", "ConvTranspose", 1, 2, 1},
    {"embedding", "Gather", 0, 1, 0},
    {"batch_norm", "BatchNormalization", 1, 4, 1},
    {"instance_norm", "InstanceNormalization", 1, 2, 1},
    {"layer_norm", "LayerNormalization", 1, 2, 2},
    {"group_norm", "GroupNormalization", 1, 2, 2},
    {"group_norm", "Mul", 1, 1, 2},
    {"group_norm", "Add", 1, 1, 3},
    {"rms_norm", "RMSNormalization", 1, 1, 2},
});

std::int64_t integerAttribute(const ModelNode &node, std::string_view name,
                              std::int64_t otherwise) {
  for (const Attribute &attribute : node.attributes)
    if (const auto *value = std::get_if<std::int64_t>(&attribute.value);
        value && attribute.name == name)
      return *value;
  return otherwise;
}

class ChangeUndoer {
public:
  ChangeUndoer(Model &model, StoredValues &stored)
      : model_(model), stored_(stored), signature_(model.graph) {
    for (std::size_t index = 0; index < stored.size(); ++index)
      positions_[stored[index].name] = index;
    for (const ModelNode &node : model.graph.nodes)
      survivors_.insert(origins_.emplace_back(fxNodeOf(node)).name);
    survivors_.insert(signature_.userInputs().begin(), signature_.userInputs().end());
  }

  void run() {
    for (auto [node, origin] : llvm::zip(model_.graph.nodes, origins_)) {
      for (std::size_t input = 0; input < node.inputs.size(); ++input)
        if (const StoredValue *one = find(node.inputs[input]);
            one && isFloat(one->value.type().dtype))
          identify(node, origin, input);
      if (origin.rule.contains("RemoveOptionalBias") && node.inputs.size() == 2)
        restoreBias(node, origin);
    }
  }

private:
  using Kind = OtherName::Kind;

  StoredValue *find(std::string_view name) {
    const auto found = positions_.find(name);
    return found == positions_.end() ? nullptr : &stored_[found->second];
  }

  /// The module's attribute that an input stands for, if the node's arguments tell.
  const FxSignature::Attribute *attributeAt(const ModelNode &node, const FxNode &origin,
                                            std::size_t input) const {
    for (const ArgumentRow &row : argumentRows)
      if (origin.op.contains(row.fxOp) && row.opType == node.opType && input >= row.first &&
          input < row.first + row.count)
        return signature_.find(origin.referenceAt(row.firstArgument + input - row.first));
    if (node.opType == "Concat" && origin.op == "cat" &&
        origin.references().size() == node.inputs.size())
      return signature_.find(origin.references()[input]);
    const bool isNamesake = origin.op.equals_insensitive(node.opType) ||
                            (node.opType == "MatMul" && origin.op.take_back(2) == "mm");
    return isNamesake ? signature_.find(origin.referenceAt(input)) : nullptr;
  }

  /// Whether the node cannot have read that attribute, not even through a node that is gone.
  bool cannotRead(const ModelNode &node, const FxNode &origin, llvm::StringRef target) const {
    if (origin.op.contains("group_norm") && node.opType == "InstanceNormalization")
      return true;
    return !origin.op.empty() && origin.rule.empty() &&
           llvm::all_of(origin.references(), [&](llvm::StringRef name) {
             if (const FxSignature::Attribute *attribute = signature_.find(name))
               return attribute->target != target;
             constexpr std::array makers{"scalar_tensor", "ones", "zeros", "full"};
             return survivors_.contains(name) ||
                    llvm::any_of(makers, [&](const char *maker) { return name.contains(maker); });
           });
  }

  void identify(ModelNode &node, const FxNode &origin, std::size_t input) {
    StoredValue &one = *find(node.inputs[input]);
    const Folding folding(model_.graph, signature_, one.name);
    const bool isSmall = one.value.type().elements() <= largestMerged;
    const FxSignature::Attribute *attribute = attributeAt(node, origin, input);
    if (!attribute || (!folding.parameters.empty() && !folding.onlyRearranges())) {
      if (!folding.parameters.empty())
        nameAfterFolding(one, folding);
      else if (isSmall && !signature_.placeholderOf(one.name).empty() &&
               cannotRead(node, origin, one.name))
        node.inputs[input] =
            copyOf(one, fmt::format("{}.constant", one.name), "CONSTANT_TENSOR", {});
      return;
    }
    const bool isTransposed = origin.op == "linear" && input == 1 &&
                              (node.opType == "MatMul" ||
                               (node.opType == "Gemm" && integerAttribute(node, "transB", 0) == 0));
    const OtherName source{isTransposed ? Kind::TransposedSource : Kind::Source,
                           attribute->target.str()};
    const bool isMadeForNode =
        one.name.starts_with(node.name) && node.opType == "BatchNormalization";
    if (attribute->target == llvm::StringRef(one.name))
      return;
    if (isMadeForNode ||
        (folding.parameters.size() == 1 && folding.parameters[0] == attribute->target)) {
      one.otherNames = {source};
    } else if (isSmall) {
      std::vector<OtherName> names{{Kind::Merged, std::string(one.name)}};
      if (!folding.parameters.empty() || isTransposed)
        names.push_back(source);
      node.inputs[input] =
          copyOf(one, source.name + (names.size() > 1 ? ".folded" : ""), attribute->kind, names);
    }
  }

  /// A tensor that holds no whole parameter is numbered in the order of its readers.
  void nameAfterFolding(StoredValue &one, const Folding &folding) {
    if (!one.otherNames.empty())
      return;
    const llvm::StringRef parameter = folding.parameters.front(), op = opOfFxName(one.name);
    const bool isTranspose = folding.parameters.size() == 1 && folding.steps.size() == 1 &&
                             op == "t" && one.value.type().rank() == 2;
    one.otherNames = {isTranspose
                          ? OtherName{Kind::TransposedSource, parameter.str()}
                          : OtherName{Kind::Source, fmt::format("{}.part{}", parameter.str(),
                                                                parts_[parameter]++)}};
  }

  /// Returns the name. All the readers of one attribute get the same copy.
  std::string_view copyOf(const StoredValue &original, std::string name, std::string_view kind,
                          std::vector<OtherName> otherNames) {
    while (find(name) && find(name)->value.type() != original.value.type())
      name += '_';
    if (const StoredValue *existing = find(name))
      return existing->name;
    StoredValue copy{.name = model_.keep(std::move(name)),
                     .value = original.value,
                     .kind = kind,
                     .otherNames = std::move(otherNames)};
    positions_[copy.name] = stored_.size();
    return stored_.emplace_back(std::move(copy)).name;
  }

  void restoreBias(ModelNode &node, const FxNode &origin) {
    const FxSignature::Attribute *bias = attributeAt(node, origin, 2);
    const StoredValue *weight = find(node.inputs[1]);
    if (!bias || !weight || weight->value.type().rank() < 2)
      return;
    const Type &type = weight->value.type();
    const bool isFirstAxis = node.opType == "Conv" || integerAttribute(node, "transB", 0) != 0;
    const std::int64_t size =
        isFirstAxis ? type.dim(0) : elementCount({type.dim(1), integerAttribute(node, "group", 1)});
    node.inputs.push_back(
        copyOf({{}, Literal::splat(type.dtype, {size}, 0)}, bias->target.str(), bias->kind, {}));
  }

  Model &model_;
  StoredValues &stored_;
  FxSignature signature_;
  std::vector<FxNode> origins_;
  /// The FX nodes that the file still has.
  llvm::StringSet<> survivors_;
  llvm::StringMap<std::size_t> positions_, parts_;
};

} // namespace

void undoExporterChanges(Model &model, StoredValues &stored) {
  if (!model.graph.signature.empty())
    ChangeUndoer(model, stored).run();
}

} // namespace gradfuse::onnx
