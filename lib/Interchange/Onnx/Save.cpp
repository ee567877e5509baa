#include "gradfuse/Interchange/OnnxSave.h"

#include "Onnx/ModelFiles.h"
#include "Onnx/ModelWriter.h"
#include "Onnx/SaveAdapters.h"
#include "Onnx/SavedPool.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace onnx {
namespace {

/// The initializers of a skeleton. A hollow one is a weight, with zeros for its data.
StoredValues readInitializers(const ModelGraph &graph, TensorReader &tensors) {
  StoredValues stored;
  for (const auto &[name, tensor] : graph.initializers) {
    const Type type = typeOf(tensor);
    if (isHollow(tensor))
      stored.push_back({.name = name,
                        .value = Literal::splat(type.dtype, type.shape, 0),
                        .storage = Storage::TrainedWeight,
                        .packing = packingOf(tensor)});
    else
      stored.push_back(decoded(name, tensor, tensors));
  }
  return stored;
}

/// Removes the nodes, initializers and inputs that the head does not need.
void cutAt(const OnnxHead &head, ModelGraph &graph, StoredValues &stored) {
  llvm::DenseSet<llvm::StringRef> needed{head.tensor};
  if (head.pool && !head.pool->mask.empty())
    needed.insert(head.pool->mask);
  const auto isNeeded = [&](std::string_view name) { return needed.contains(name); };
  for (const ModelNode &node : llvm::reverse(graph.nodes))
    if (llvm::any_of(node.outputs, isNeeded))
      for (const std::string_view name : namesReadBy(node))
        needed.insert(name);
  llvm::erase_if(graph.nodes,
                 [&](const auto &node) { return llvm::none_of(node.outputs, isNeeded); });
  llvm::erase_if(graph.inputs, [&](const ModelInput &input) { return !isNeeded(input.name); });
  llvm::erase_if(stored, [&](const StoredValue &one) { return !isNeeded(one.name); });
  if (graph.nodes.empty() && graph.inputs.empty() && stored.empty())
    fail("the model has no tensor {} for the new head; compile it again", quote(head.tensor));
}

const Literal &weightNamed(const LiteralMap &weights, std::string_view name) {
  const auto found = weights.find(name);
  if (found == weights.end())
    fail("the model's weight {} is not among the trained ones; compile it again", quote(name));
  return found->second;
}

/// For the names inside a head or an adapter. The model may have been saved with those before.
std::string unusedPrefix(std::string_view stem, std::string_view encodedGraph) {
  std::string prefix = fmt::format("{}/", stem);
  for (int number = 2; encodedGraph.find(prefix) != std::string_view::npos; ++number)
    prefix = fmt::format("{}{}/", stem, number);
  return prefix;
}

void renameResult(ModelGraph &graph, std::string_view from, std::string_view to) {
  forEachNode(graph, [&](ModelNode &node) {
    for (Names *names : {&node.inputs, &node.outputs})
      std::replace(names->begin(), names->end(), from, to);
    for (const Attribute &attribute : node.attributes)
      if (ModelGraph *subgraph = attribute.graph())
        std::replace(subgraph->outputs.begin(), subgraph->outputs.end(), from, to);
  });
}

/// A subgraph may not give a tensor of an outer graph as its output, which its own initializer has
/// become by moving to the main graph. An Identity goes in between.
void copyOuterOutputs(Model &model, const StoredValues &stored) {
  const std::vector<ModelGraph *> subgraphs = subgraphsOf(model.graph);
  if (subgraphs.empty())
    return;
  NameSet names;
  const auto noteInputs = [&](const ModelGraph &graph) {
    for (const ModelInput &input : graph.inputs)
      names.insert(input.name);
  };
  noteInputs(model.graph);
  for (const ModelGraph *subgraph : subgraphs)
    noteInputs(*subgraph);
  for (const StoredValue &one : stored)
    names.insert(one.name);
  forEachNode(model.graph, [&](const ModelNode &node) {
    names.insert(node.outputs.begin(), node.outputs.end());
  });

  std::int64_t number = 0;
  for (ModelGraph *subgraph : subgraphs) {
    const NameSet outer(subgraph->captures.begin(), subgraph->captures.end());
    for (std::string_view &output : subgraph->outputs) {
      if (!outer.contains(output))
        continue;
      const std::string_view source = output;
      while (names.contains(output) || output == source)
        output = model.keep(fmt::format("{}/output{}", source, number++));
      subgraph->nodes.push_back({.opType = "Identity", .inputs = {source}, .outputs = {output}});
    }
  }
}

/// The head's Reshape keeps the leading dims, which may be open.
void attachHead(const OnnxHead &head, const LiteralMap &weights, Model &model,
                StoredValues &stored) {
  const Literal &weight = weightNamed(weights, "new_head.weight");
  const Literal &bias = weightNamed(weights, "new_head.bias");
  ModelGraph &graph = model.graph;
  const auto addNode = [&](std::string_view opType, Names inputs, std::string_view output) {
    graph.nodes.push_back({.opType = opType, .inputs = std::move(inputs), .outputs = {output}});
  };
  const std::string prefix = unusedPrefix("new_head", graph.message);
  const auto inner = [&](const char *name) { return model.keep(prefix + name); };
  const std::string_view source =
      head.pool ? appendPool(head, weight.type().dtype, prefix, model, stored) : head.tensor;
  addNode("Reshape", {source, inner("shape")}, inner("features"));
  // The model may have logits of its own before the cut.
  renameResult(graph, "logits", inner("old_logits"));
  for (StoredValue &one : stored)
    if (one.name == "logits")
      one.name = inner("old_logits");
  if (llvm::any_of(openInputs(graph),
                   [](const ModelInput &input) { return input.name == "logits"; }))
    fail("the new head's output and an input of the model would both be 'logits'; use "
         "--save-weights");
  llvm::erase_if(graph.inputs, [](const ModelInput &input) { return input.name == "logits"; });
  addNode("Transpose", {"new_head.weight"}, inner("transposed"));
  addNode("MatMul", {inner("features"), inner("transposed")}, inner("product"));
  addNode("Add", {inner("product"), "new_head.bias"}, "logits");

  if (head.logitsRank < 1 || head.logitsRank > static_cast<std::int64_t>(maxRank))
    fail("the new head cannot have logits of rank {}", head.logitsRank);
  Ints shape(head.logitsRank, 0);
  shape.back() = weight.type().dim(1);
  stored.push_back({inner("shape"), Literal::ofIntegers(DType::Int64, {head.logitsRank}, shape)});
  stored.push_back({"new_head.weight", weight});
  stored.push_back({"new_head.bias", bias});

  std::vector<DeclaredDim> dims(head.logitsRank);
  dims.back().size = weight.type().dim(0);
  graph.outputs = {"logits"};
  graph.declaredOutputs = {{"logits", true, elementTypeOf(weight.type().dtype), dims}};
}

void fillWeights(const LiteralMap &weights, StoredValues &stored) {
  for (StoredValue &one : stored) {
    if (one.storage == Storage::Constant)
      continue;
    const Literal &trained = weightNamed(weights, one.name);
    if (trained.type() != one.value.type())
      fail("the model's weight {} is {}, but the trained one is {}; compile it again",
           quote(one.name), toString(one.value.type()), toString(trained.type()));
    one.value = trained;
    one.storage = Storage::Constant;
  }
}

} // namespace
} // namespace onnx

std::string onnxSkeleton(const Bytes &file, const std::string &folder,
                         llvm::ArrayRef<std::string> weights) {
  onnx::TensorReader tensors(file, importing::ExternalFiles(folder));
  onnx::Model model = onnx::readModel(file.view());
  onnx::sortNodes(model);
  onnx::StoredValues stored = onnx::takeInitializers(model, tensors);
  const llvm::DenseSet<llvm::StringRef> hollow(weights.begin(), weights.end());
  for (onnx::StoredValue &one : stored)
    if (hollow.contains(one.name))
      one.storage = onnx::Storage::TrainedWeight;
  return onnx::ModelWriter(model, stored, tensors, {}).model().encoded();
}

void saveOnnx(const Bytes &skeleton, const std::string &path, const OnnxSaveOptions &options,
              const Diagnostics &diagnostics) {
  onnx::TensorReader tensors(skeleton, importing::ExternalFiles(parentPath(path)));
  onnx::Model model = onnx::readModel(skeleton.view());
  onnx::sortNodes(model);
  onnx::StoredValues stored = onnx::readInitializers(model.graph, tensors);
  if (options.head)
    onnx::cutAt(*options.head, model.graph, stored);
  onnx::copyOuterOutputs(model, stored);
  onnx::fillWeights(options.weights, stored);
  onnx::attachAdapters(options, onnx::unusedPrefix("lora", model.graph.message), model, stored);
  if (options.head)
    onnx::attachHead(*options.head, options.weights, model, stored);
  onnx::ModelFiles(model, stored, tensors, path, options.maxFileBytes).commit(diagnostics);
}

} // namespace gradfuse
