#include "Onnx/ModelWriter.h"

#include "Common/Wire.h"
#include "Onnx/Fields.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::onnx {
namespace {

Message copyFieldsExcept(std::string_view source, llvm::ArrayRef<std::uint32_t> leftOut) {
  Message message;
  forEachField(source, [&](const Field &field) {
    if (!llvm::is_contained(leftOut, field.number()))
      message.append(field.encoded());
  });
  return message;
}

bool isDeclaration(const Field &field) {
  return field.number() == GraphProto::Inputs || field.number() == GraphProto::ValueInfos;
}

Message encodeValueInfo(const ModelInput &declared) {
  Message shape;
  for (const DeclaredDim &dim : *declared.dims)
    shape.message(TypeProto::Dims,
                  dim.size < 0 ? Message() : Message().integer(TypeProto::DimSize, dim.size));
  const Message type = Message()
                           .integer(TypeProto::ElementType, declared.elementType)
                           .message(TypeProto::Shape, shape);
  return Message()
      .text(ValueInfoProto::Name, declared.name)
      .message(ValueInfoProto::Type, Message().message(TypeProto::Tensor, type));
}

/// The inputs and value infos of the file that the graph no longer defines, and the value infos of
/// its outputs, which a new head may have replaced.
NameSet staleDeclarations(const ModelGraph &graph, const StoredValues &stored) {
  NameSet stale;
  forEachField(graph.message, [&](const Field &field) {
    if (isDeclaration(field))
      stale.insert(bytesField(field.bytes(), ValueInfoProto::Name));
  });
  for (const StoredValue &one : stored)
    stale.erase(one.name);
  for (const ModelNode &node : graph.nodes)
    for (const std::string_view output : node.outputs)
      stale.erase(output);
  stale.insert(graph.outputs.begin(), graph.outputs.end());
  for (const ModelInput &input : graph.inputs)
    stale.erase(input.name);
  return stale;
}

/// Whether its bytes would be wrong in another file: the source's external data stays behind.
bool mustBeEncoded(const Attribute &attribute) {
  const auto *tensor = std::get_if<StoredTensor>(&attribute.value);
  return attribute.graph() ||
         (tensor &&
          (tensor->isSparse || integerField(tensor->message, TensorProto::IsExternal) == 1));
}

/// Whether the file's own bytes still spell the node.
bool isUnchanged(const ModelNode &node) {
  const auto isInMessage = [&](std::string_view name) {
    return !std::less()(name.data(), node.message.data()) &&
           !std::less()(node.message.data() + node.message.size(), name.data());
  };
  return !node.message.empty() && llvm::all_of(node.inputs, isInMessage) &&
         llvm::all_of(node.outputs, isInMessage) && llvm::none_of(node.attributes, mustBeEncoded);
}

/// As in the file, since some readers want a function before its callers.
std::vector<const Function *> functionsInOrder(const Model &model) {
  std::vector<const Function *> functions;
  for (const auto &entry : model.functions)
    functions.push_back(&entry.second);
  llvm::sort(functions, [](const Function *a, const Function *b) {
    return a->message.data() < b->message.data();
  });
  return functions;
}

/// A new head needs the default domain, in a version that agrees with the functions'.
std::int64_t opsetToAdd(const Model &model) {
  constexpr std::int64_t widelyRead = 13;
  for (const auto &entry : model.functions)
    if (entry.second.opset != 0)
      return entry.second.opset;
  return widelyRead;
}

} // namespace

ModelWriter::ModelWriter(const Model &model, const StoredValues &stored, TensorReader &tensors,
                         std::string dataName)
    : tensors_(tensors), dataName_(std::move(dataName)) {
  Message graph = encodeGraph(model.graph, staleDeclarations(model.graph, stored));
  for (const StoredValue &one : stored)
    graph.message(GraphProto::Initializers, encodeTensor(one));
  // Before version 4, each initializer had to be an input too.
  const std::int64_t version = integerField(model.message, ModelProto::IrVersion);
  encoded_.integer(ModelProto::IrVersion, std::max<std::int64_t>(version, 4));
  // A model's own plan for training refers to the initializers as they were.
  encoded_.append(
      copyFieldsExcept(model.message, {ModelProto::IrVersion, ModelProto::Graph,
                                       ModelProto::TrainingInfo, ModelProto::Functions}));
  if (model.opset == 0)
    encoded_.message(ModelProto::Opsets, Message().integer(OpsetProto::Version, opsetToAdd(model)));
  for (const Function *function : functionsInOrder(model))
    encoded_.message(ModelProto::Functions, encodeFunction(*function));
  encoded_.message(ModelProto::Graph, graph);
}

/// Without initializers.
Message ModelWriter::encodeGraph(const ModelGraph &graph, const NameSet &undeclared) {
  Message message = copyFieldsExcept(graph.message, {GraphProto::Nodes, GraphProto::Initializers,
                                                     GraphProto::Sparse, GraphProto::Inputs,
                                                     GraphProto::Outputs, GraphProto::ValueInfos});
  if (bytesField(graph.message, GraphProto::Name).empty())
    message.text(GraphProto::Name, "graph");
  addNodes(graph, GraphProto::Nodes, message);
  forEachField(graph.message, [&](const Field &field) {
    if (isDeclaration(field) &&
        !undeclared.contains(bytesField(field.bytes(), ValueInfoProto::Name)))
      message.append(field.encoded());
  });
  for (const ModelInput &input : graph.inputs)
    if (input.message.empty())
      message.message(GraphProto::Inputs, encodeValueInfo(input));
  for (const auto [name, declared] : llvm::zip(graph.outputs, graph.declaredOutputs)) {
    if (declared.message.empty())
      message.message(GraphProto::Outputs, encodeValueInfo(declared));
    else
      message.message(GraphProto::Outputs,
                      Message()
                          .text(ValueInfoProto::Name, name)
                          .append(copyFieldsExcept(declared.message, {ValueInfoProto::Name})));
  }
  return message;
}

/// Only one in a function still has initializers. The others' have moved to the main graph.
Message ModelWriter::encodeSubgraph(const ModelGraph &graph) {
  Message message = encodeGraph(graph, {});
  for (const Initializer &initializer : graph.initializers)
    message.message(GraphProto::Initializers,
                    encodeTensor(decoded(initializer.name, initializer.tensor, tensors_)));
  return message;
}

Message ModelWriter::encodeFunction(const Function &function) {
  Message message =
      copyFieldsExcept(function.message, {FunctionProto::Nodes, FunctionProto::Defaults});
  addNodes(function.body, FunctionProto::Nodes, message);
  for (const Attribute &attribute : function.defaults)
    message.message(FunctionProto::Defaults, encodeAttribute(attribute));
  return message;
}

void ModelWriter::addNodes(const ModelGraph &graph, std::uint32_t field, Message &message) {
  for (const ModelNode &node : graph.nodes) {
    if (isUnchanged(node))
      message.text(field, node.message);
    else
      message.message(field, encodeNode(node));
  }
}

Message ModelWriter::encodeNode(const ModelNode &node) {
  Message message = copyFieldsExcept(
      node.message, {NodeProto::Inputs, NodeProto::Outputs, NodeProto::Attributes});
  if (node.message.empty())
    message.text(NodeProto::OpType, node.opType);
  if (node.message.empty() && !node.name.empty())
    message.text(NodeProto::Name, node.name);
  for (const std::string_view input : node.inputs)
    message.text(NodeProto::Inputs, input);
  for (const std::string_view output : node.outputs)
    message.text(NodeProto::Outputs, output);
  for (const Attribute &attribute : node.attributes)
    message.message(NodeProto::Attributes, encodeAttribute(attribute));
  return message;
}

Message ModelWriter::encodeNewAttribute(const Attribute &attribute) {
  Message message = Message().text(AttributeProto::Name, attribute.name);
  if (const ModelGraph *subgraph = attribute.graph())
    return message.integer(AttributeProto::Type, AttributeType::Graph)
        .message(AttributeProto::Graph, encodeSubgraph(*subgraph));
  if (const auto *text = std::get_if<std::string_view>(&attribute.value))
    return message.integer(AttributeProto::Type, AttributeType::String)
        .text(AttributeProto::String, *text);
  if (const auto *number = std::get_if<std::int64_t>(&attribute.value))
    return message.integer(AttributeProto::Type, AttributeType::Int)
        .integer(AttributeProto::Int, *number);
  for (const std::int64_t number : std::get<Ints>(attribute.value))
    message.integer(AttributeProto::Ints, number);
  return message.integer(AttributeProto::Type, AttributeType::Ints);
}

Message ModelWriter::encodeAttribute(const Attribute &attribute) {
  if (attribute.message.empty())
    return encodeNewAttribute(attribute);
  if (!mustBeEncoded(attribute))
    return Message().append(attribute.message);
  if (const ModelGraph *subgraph = attribute.graph())
    return copyFieldsExcept(attribute.message, {AttributeProto::Graph})
        .message(AttributeProto::Graph, encodeSubgraph(*subgraph));
  const StoredTensor tensor = std::get<StoredTensor>(attribute.value);
  const std::uint32_t field = tensor.isSparse ? AttributeProto::Sparse : AttributeProto::Tensor;
  return copyFieldsExcept(attribute.message, {field}).message(field, encodeAgain(tensor));
}

Message ModelWriter::encodeAgain(StoredTensor tensor) {
  if (!tensor.isSparse)
    return encodeTensor(decoded(bytesField(tensor.message, TensorProto::Name), tensor, tensors_));
  Message message;
  forEachField(tensor.message, [&](const Field &field) {
    if (field.number() == SparseProto::Values || field.number() == SparseProto::Indices)
      message.message(field.number(), encodeAgain({field.bytes()}));
    else
      message.append(field.encoded());
  });
  return message;
}

Message ModelWriter::encodeTensor(const StoredValue &tensor) {
  const Literal &value = tensor.value;
  Message message;
  for (const std::int64_t dim : tensor.packing ? tensor.packing->shape : value.type().shape)
    message.integer(TensorProto::Dims, dim);
  message.integer(TensorProto::ElementType,
                  tensor.packing ? tensor.packing->elementType : elementTypeOf(value.type().dtype));
  message.text(TensorProto::Name, tensor.name);
  if (tensor.storage != Storage::Constant)
    return message;

  // Runtimes infer shapes from small tensors, which must therefore be at hand.
  constexpr std::size_t maxInlineBytes = 1024;
  constexpr std::size_t alignment = 64;
  const Message elements = Message().append(value);
  if (dataName_.empty() || elements.size() <= maxInlineBytes)
    return message.message(TensorProto::RawData, elements);
  data_.append(std::string(-data_.size() % alignment, '\0'));
  const auto addEntry = [&](std::string_view key, const std::string &setting) {
    message.message(TensorProto::ExternalData, Message().text(1, key).text(2, setting));
  };
  addEntry("location", dataName_);
  addEntry("offset", std::to_string(data_.size()));
  addEntry("length", std::to_string(elements.size()));
  data_.append(value);
  return message.integer(TensorProto::IsExternal, 1);
}

} // namespace gradfuse::onnx
