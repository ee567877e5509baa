#include "Onnx/Initializers.h"

#include "Onnx/TensorNames.h"
#include "Onnx/TensorUses.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::onnx {
namespace {

using NameCounts = llvm::DenseMap<llvm::StringRef, int>;

void countDefinitions(const ModelGraph &graph, NameCounts &counts) {
  for (const ModelInput &input : graph.inputs)
    ++counts[input.name];
  for (const Initializer &initializer : graph.initializers)
    ++counts[initializer.name];
  for (const ModelNode &node : graph.nodes)
    for (const std::string_view output : node.outputs)
      ++counts[output];
}

/// Moves the initializers of subgraphs to the main graph, where they can be weights. One whose
/// name is not unique gets a numbered one.
void hoistInitializers(Model &model) {
  const std::vector<ModelGraph *> subgraphs = subgraphsOf(model.graph);
  if (llvm::all_of(subgraphs, [](const ModelGraph *one) { return one->initializers.empty(); }))
    return;

  NameCounts counts;
  countDefinitions(model.graph, counts);
  for (const ModelGraph *subgraph : subgraphs)
    countDefinitions(*subgraph, counts);
  NameCounts lastNumber;
  for (ModelGraph *subgraph : subgraphs) {
    for (Initializer initializer : std::exchange(subgraph->initializers, {})) {
      const std::string_view local = initializer.name;
      if (counts[local] > 1) {
        do
          initializer.name = model.keep(fmt::format("{}_{}", local, ++lastNumber[local]));
        while (counts[initializer.name]++ > 0);
        subgraph->nodes.push_back({.name = local,
                                   .opType = "Identity",
                                   .inputs = {initializer.name},
                                   .outputs = {local}});
      }
      model.graph.initializers.push_back(initializer);
    }
  }
  sortNodes(model);
}

bool looksUniform(const Literal &value) {
  for (std::int64_t index = 1; index < std::min<std::int64_t>(value.type().elements(), 64); ++index)
    if (value.doubleAt(index) != value.doubleAt(0))
      return false;
  return true;
}

class InitializerCollector {
public:
  InitializerCollector(Model &model, TensorReader &tensors) : model_(model), tensors_(tensors) {}

  StoredValues collect() {
    for (const Initializer &initializer : model_.graph.initializers) {
      add(initializer.name, withContext([&] { return describeInitializer(initializer.name); },
                                        [&] { return tensors_.readAsStored(initializer.tensor); }));
      stored_.back().packing = packingOf(initializer.tensor);
    }
    notePackedInputs();
    takeWeightsOfConstantNodes();
    const bool isSkeleton = computesItsFilters();
    const bool hasClones = hasClonedLayers();
    llvm::erase_if(model_.graph.nodes, [&](const ModelNode &node) {
      if (isSkeleton && isFill(node))
        add(node.outputs[0],
            withContext([&] { return describe(node); }, [&] { return filledTensor(node); }));
      else if (restoresMergedWeight(node, hasClones))
        add(node.outputs[0], *find(node.inputs[0]));
      else
        return false;
      return true;
    });
    separateStatistics();
    undoExporterChanges(model_, stored_);
    return std::move(stored_);
  }

private:
  void add(std::string_view name, Literal value) {
    positions_[name] = stored_.size();
    stored_.push_back({name, std::move(value)});
  }

  const Literal *find(std::string_view name) const {
    const auto found = positions_.find(name);
    return found == positions_.end() ? nullptr : &stored_[found->second].value;
  }

  std::string describeInitializer(std::string_view name) const {
    return "initializer " + quote(name) + describeReader(model_.graph, name);
  }

  /// Tells the nodes that can unpack a tensor to do so. Any other would see only its bytes.
  void notePackedInputs() {
    if (llvm::none_of(stored_, [](const StoredValue &one) { return one.packing.has_value(); }))
      return;
    const auto packingNamed = [&](std::string_view name) {
      return find(name) ? stored_[positions_[name]].packing : std::nullopt;
    };
    const auto refuseAny = [&](const Names &names) {
      for (const std::string_view name : names)
        if (const std::optional<Packing> packing = packingNamed(name))
          withContext([&] { return describeInitializer(name); }, [&] { refusePacked(*packing); });
    };
    refuseAny(model_.graph.outputs);
    forEachNode(model_.graph, [&](ModelNode &node) {
      for (const Attribute &attribute : node.attributes)
        if (const ModelGraph *subgraph = attribute.graph())
          refuseAny(subgraph->outputs);
      const bool dequantizes = node.opType == "DequantizeLinear";
      const bool unpacks = (dequantizes || node.opType == "QuantizeLinear") &&
                           (node.domain.empty() || node.domain == "com.microsoft");
      for (std::size_t input = 0; input < node.inputs.size(); ++input) {
        if (!unpacks || (input != 2 && !(input == 0 && dequantizes)))
          refuseAny({node.inputs[input]});
        else if (const std::optional<Packing> packing = packingNamed(node.inputs[input]))
          factsOf(node).packedInputs.emplace(input, *packing);
      }
    });
  }

  bool readsOneStored(const ModelNode &node, std::string_view opType) const {
    return node.opType == opType && node.domain.empty() && node.inputs.size() == 1 &&
           node.outputs.size() == 1 && !node.outputs[0].empty() && find(node.inputs[0]);
  }

  bool copiesStoredFloats(const ModelNode &node) const {
    return readsOneStored(node, "Identity") && isFloat(find(node.inputs[0])->type().dtype) &&
           !llvm::is_contained(model_.graph.outputs, node.outputs[0]);
  }

  /// Whether named parameters have the same random values, as in untrained copies of one layer.
  bool hasClonedLayers() const {
    return llvm::any_of(model_.graph.nodes, [&](const ModelNode &node) {
      return copiesStoredFloats(node) && isModulePath(node.outputs[0]) &&
             !looksUniform(*find(node.inputs[0]));
    });
  }

  /// PyTorch stores parameters that happen to be equal once, as fresh biases and running
  /// statistics are, and names the others by Identity nodes. They must be free to drift apart.
  /// It does the same with one parameter that it folded twice, which must stay one.
  bool restoresMergedWeight(const ModelNode &node, bool hasClones) const {
    if (!copiesStoredFloats(node))
      return false;
    return isModulePath(node.outputs[0]) ||
           (model_.producer == "pytorch" && node.name.starts_with("Identity_") &&
            (hasClones || looksUniform(*find(node.inputs[0]))));
  }

  /// Merging can also leave no trace, so that one tensor of zeros is both a bias and a running
  /// mean. Each such statistic gets a tensor of its own, named after its node.
  void separateStatistics() {
    const auto statisticAt = [](const ModelNode &node, std::size_t input) -> std::string_view {
      if (node.opType != "BatchNormalization" || input < 3)
        return {};
      return input == 3 ? "running_mean" : "running_var";
    };
    llvm::DenseSet<llvm::StringRef> learned;
    for (const ModelNode &node : model_.graph.nodes)
      for (std::size_t input = 1; input < node.inputs.size(); ++input)
        if (statisticAt(node, input).empty() && find(node.inputs[input]))
          learned.insert(node.inputs[input]);
    for (ModelNode &node : model_.graph.nodes) {
      for (std::size_t input = 0; input < node.inputs.size(); ++input) {
        if (statisticAt(node, input).empty() || !learned.contains(node.inputs[input]))
          continue;
        const Literal value = *find(node.inputs[input]);
        std::string name = fmt::format("{}.{}", node.name, statisticAt(node, input));
        while (find(name))
          name += '_';
        node.inputs[input] = model_.keep(std::move(name));
        add(node.inputs[input], value);
      }
    }
  }

  /// Some exporters, such as Paddle2ONNX, write no initializers. PyTorch's Constants are constants.
  void takeWeightsOfConstantNodes() {
    const auto holdsTensor = [](const ModelNode &node) {
      return node.opType == "Constant" && node.domain.empty() && node.outputs.size() == 1 &&
             node.attributes.size() == 1 &&
             std::holds_alternative<StoredTensor>(node.attributes[0].value);
    };
    std::vector<std::string_view> names;
    for (const ModelNode &node : model_.graph.nodes)
      if (holdsTensor(node) && model_.producer != "pytorch")
        names.push_back(node.outputs[0]);
    if (names.empty())
      return;
    const bool hasMatrices = llvm::any_of(stored_, [](const StoredValue &one) {
      return isFloat(one.value.type().dtype) && one.value.type().rank() > 1;
    });
    const std::vector<unsigned> uses = findUses(model_, names);
    llvm::DenseSet<llvm::StringRef> taken;
    bool hasLayers = false;
    for (const auto [name, use] : llvm::zip(names, uses)) {
      const bool isNamed =
          !isGeneratedName(name) && !llvm::StringRef(name).contains_insensitive("const");
      const bool isLayerPart =
          (use & (AsLayerWeight | AsStatistic)) != 0 && (isNamed || !hasMatrices);
      hasLayers |= isLayerPart;
      if (isLayerPart || (isNamed && (use & (AsOffset | AsFactor | AsTable)) != 0))
        taken.insert(name);
    }
    llvm::erase_if(model_.graph.nodes, [&](const ModelNode &node) {
      if (!hasLayers || !holdsTensor(node) || !taken.contains(node.outputs[0]) ||
          find(node.outputs[0]))
        return false;
      Literal value = withContext(
          [&] { return describe(node); },
          [&] { return tensors_.read(std::get<StoredTensor>(node.attributes[0].value)); });
      if (!isFloat(value.type().dtype) || value.type().rank() == 0)
        return false;
      add(node.outputs[0], std::move(value));
      return true;
    });
  }

  bool isFill(const ModelNode &node) const {
    return readsOneStored(node, "ConstantOfShape") && node.attributes.size() == 1 &&
           std::holds_alternative<StoredTensor>(node.attributes[0].value);
  }

  /// A model whose weights were stripped to make it small has a ConstantOfShape for each.
  bool computesItsFilters() const {
    llvm::DenseSet<llvm::StringRef> fills;
    return llvm::any_of(model_.graph.nodes, [&](const ModelNode &node) {
      if (isFill(node))
        fills.insert(node.outputs[0]);
      return (node.opType == "Conv" || node.opType == "Gemm") && node.inputs.size() > 1 &&
             fills.contains(node.inputs[1]);
    });
  }

  Literal filledTensor(const ModelNode &node) {
    return filled(tensors_.read(std::get<StoredTensor>(node.attributes[0].value)),
                  find(node.inputs[0])->integers());
  }

  Model &model_;
  TensorReader &tensors_;
  StoredValues stored_;
  llvm::DenseMap<llvm::StringRef, std::size_t> positions_;
};

} // namespace

StoredValues takeInitializers(Model &model, TensorReader &tensors) {
  hoistInitializers(model);
  return InitializerCollector(model, tensors).collect();
}

} // namespace gradfuse::onnx
