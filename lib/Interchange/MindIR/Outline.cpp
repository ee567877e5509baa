#include "gradfuse/Interchange/MindIR.h"

#include "MindIR/Decoder.h"
#include "MindIR/Importers.h"
#include "gradfuse/Support/File.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace mindir {
namespace {

/// The results that are tensors and whose nodes declare a type, which the old dialect's do not.
std::vector<ModelOutline::Tensor> outlineOutputs(const ModelGraph &graph) {
  llvm::DenseMap<llvm::StringRef, const ModelNode *> nodes;
  for (const ModelNode &node : graph.nodes)
    nodes[node.name] = &node;
  const auto producerOf = [&](std::string_view name) {
    const ModelNode *node = nodes.lookup(name);
    const bool onlyOrders = node && node->op == "Depend" && !node->inputs.empty();
    return onlyOrders ? nodes.lookup(node->inputs.front()) : node;
  };

  std::vector<ModelOutline::Tensor> outputs;
  const auto add = [&](const std::string &name, const ModelNode *node) {
    const std::optional<TensorHeader> type = node ? declaredTensor(*node) : std::nullopt;
    if (!type)
      return;
    std::vector<DeclaredDim> dims;
    for (const std::int64_t size : type->dims)
      dims.push_back({size, ""});
    outputs.push_back(outlineTensor({name, true, type->elementType, std::move(dims)}));
  };
  const ModelNode *result = producerOf(graph.output);
  if (result && result->op == "MakeTuple")
    for (std::size_t index = 0; index < result->inputs.size(); ++index)
      add(fmt::format("output_{}", index), producerOf(result->inputs[index]));
  else
    add("output", result);
  return outputs;
}

std::vector<ModelOutline::Weight> outlineWeights(const ModelGraph &graph, const Decoder &decoder) {
  std::vector<ModelOutline::Weight> weights;
  for (const TensorHeader &header : weightHeaders(graph.weights)) {
    const Type type = decoder.tensor(header).type();
    weights.push_back({std::string(header.checkpointName), type,
                       isTrainedByDefault(header.checkpointName, type.dtype)
                           ? ""
                           : "a statistic, a count or an optimizer's state"});
  }
  return weights;
}

} // namespace
} // namespace mindir

ModelOutline outlineMindIR(const Bytes &file, const std::string &path) {
  const mindir::Model model(file.view());
  ModelOutline outline;
  for (importing::ModelInput input : model.main().inputs) {
    input.name = mindir::localName(input.name);
    outline.inputs.push_back(importing::outlineTensor(input));
  }
  outline.outputs = mindir::outlineOutputs(model.main());
  outline.ops = mindir::MindIRImporters().countOps(model);
  try {
    importing::ExternalFiles external(parentPath(path));
    outline.weights = mindir::outlineWeights(model.main(), {file, external});
  } catch (const Error &error) {
    outline.weightsError = error.what();
  }
  return outline;
}

} // namespace gradfuse
