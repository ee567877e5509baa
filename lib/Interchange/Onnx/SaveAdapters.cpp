#include "Onnx/SaveAdapters.h"

#include "Common/Wire.h"
#include "Onnx/Fields.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace gradfuse::onnx {
namespace {

class AdapterWriter {
public:
  AdapterWriter(const std::string &prefix, Model &model, StoredValues &stored)
      : prefix_(prefix), model_(model), stored_(stored), graphs_{&model.graph} {
    forEachNode(model.graph, [&](const ModelNode &node) {
      if (node.opType == "Identity" && node.inputs.size() == 1 && node.outputs.size() == 1)
        originals_[node.outputs[0]] = originalOf(node.inputs[0]);
    });
    llvm::append_range(graphs_, subgraphsOf(model.graph));
  }

  void keepTable(std::string_view weight, const Literal &table) {
    const std::string_view copy = store(weight, table);
    bool isFound = false;
    forEachNode(model_.graph, [&](ModelNode &node) {
      if (node.opType != "Gather" && node.opType != "EmbedLayerNormalization")
        return;
      for (std::string_view &input : node.inputs) {
        if (originalOf(input) == weight) {
          input = copy;
          dropExporterNotes(node);
          isFound = true;
        }
      }
    });
    requireFound(isFound, weight, "Gather");
  }

  void attach(const OnnxAdapter &adapter) {
    const std::string_view left = store(adapter.weight, adapter.left);
    const std::string_view right = store(adapter.weight, adapter.right);
    const auto reads = [&](const ModelNode &node, std::string_view opType, std::size_t input) {
      return node.opType == opType && input < node.inputs.size() && !node.outputs.empty() &&
             originalOf(node.inputs[input]) == adapter.weight;
    };
    bool isFound = false;
    for (ModelGraph *graph : graphs_) {
      std::vector<ModelNode> &nodes = graph->nodes;
      for (std::size_t index = 0; index < nodes.size(); ++index) {
        const bool multiplies = reads(nodes[index], "MatMulNBits", 1);
        if (!multiplies && !reads(nodes[index], "DequantizeLinear", 0))
          continue;
        isFound = true;
        std::vector<ModelNode> added;
        const auto add = [&](std::string_view opType, Names inputs) {
          added.push_back({.opType = opType,
                           .inputs = std::move(inputs),
                           .outputs = {newName(adapter.weight)}});
          return added.back().outputs[0];
        };
        const std::string_view first =
            multiplies ? add("MatMul", {nodes[index].inputs[0], left}) : left;
        const std::string_view change = add("MatMul", {first, right});
        const std::string_view frozen = newName(adapter.weight);
        added.push_back({.opType = "Add",
                         .inputs = {frozen, change},
                         .outputs = {std::exchange(nodes[index].outputs[0], frozen)}});
        nodes.insert(nodes.begin() + static_cast<std::ptrdiff_t>(index) + 1, added.begin(),
                     added.end());
      }
    }
    requireFound(isFound, adapter.weight, "DequantizeLinear or MatMulNBits");
  }

private:
  std::string_view originalOf(std::string_view name) const {
    const auto found = originals_.find(name);
    return found == originals_.end() ? name : found->second;
  }

  /// PyTorch's notes name the parameter that a node read, and an import would restore that tie.
  void dropExporterNotes(ModelNode &node) {
    std::string others;
    forEachField(node.message, [&](const Field &field) {
      if (field.number() != NodeProto::Metadata)
        others += field.encoded();
    });
    node.message = model_.keep(std::move(others));
  }

  std::string_view newName(std::string_view weight) {
    return model_.keep(fmt::format("{}{}/{}", prefix_, weight, names_++));
  }

  std::string_view store(std::string_view weight, const Literal &value) {
    stored_.push_back({newName(weight), value});
    return stored_.back().name;
  }

  static void requireFound(bool isFound, std::string_view weight, std::string_view reader) {
    if (!isFound)
      fail(
          "--save-model cannot hold the adapter of {}, since no {} reads that weight directly; use "
          "--save-trained",
          quote(weight), reader);
  }

  const std::string &prefix_;
  Model &model_;
  StoredValues &stored_;
  std::vector<ModelGraph *> graphs_;
  /// What the result of each Identity is a copy of.
  llvm::StringMap<std::string_view> originals_;
  std::int64_t names_ = 0;
};

} // namespace

void attachAdapters(const OnnxSaveOptions &options, const std::string &prefix, Model &model,
                    StoredValues &stored) {
  AdapterWriter writer(prefix, model, stored);
  for (const auto &[weight, table] : options.tables)
    writer.keepTable(weight, table);
  for (const OnnxAdapter &adapter : options.adapters)
    writer.attach(adapter);
}

} // namespace gradfuse::onnx
