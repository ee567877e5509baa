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

} // namespace

std::int64_t elementTypeOf(DType dtype) {
  std::int64_t number = 1;
  while (elementTypeName(number) != dtypeName(dtype))
    ++number;
  return number;
}

ModelWriter::ModelWriter(const Model &model, const StoredValues &stored, TensorReader &tensors,
                         std::string dataName)
    : model_(model), tensors_(tensors), dataName_(std::move(dataName)) {
  for (const ModelInput &input : model.graph.inputs)
    defined_.insert(input.name);
  for (const StoredValue &one : stored)
    defined_.insert(one.name);
  for (const ModelNode &node : model.graph.nodes)
    defined_.insert(node.outputs.begin(), node.outputs.end());

  Message graph = encodeGraph(model.graph);
  for (const StoredValue &one : stored)
    graph.message(GraphProto::Initializers,
                  encodeTensor(one.name, one.value, one.storage != Storage::Constant));
  // Before version 4, each initializer had to be an input too.
  const std::int64_t version = integerField(model.message, ModelProto::IrVersion);
  encoded_.integer(ModelProto::IrVersion, std::max<std::int64_t>(version, 4));
  forEachField(model.message, [&](const Field &field) {
    if (field.number() != ModelProto::IrVersion && field.number() != ModelProto::Graph)
      encoded_.append(field.encoded());
  });
  encoded_.message(ModelProto::Graph, graph);
}

/// Without initializers, all of which have moved to the main graph.
Message ModelWriter::encodeGraph(const ModelGraph &graph) {
  Message message = copyFieldsExcept(graph.message, {GraphProto::Nodes, GraphProto::Initializers,
                                                     GraphProto::Inputs, GraphProto::Outputs,
                                                     GraphProto::ValueInfos});
  for (const ModelNode &node : graph.nodes)
    message.message(GraphProto::Nodes, encodeNode(node));
  addDeclarations(graph, message);
  return message;
}

void ModelWriter::addDeclarations(const ModelGraph &graph, Message &message) const {
  forEachField(graph.message, [&](const Field &field) {
    if (field.number() != GraphProto::Inputs && field.number() != GraphProto::ValueInfos)
      return;
    const std::string_view name = bytesField(field.bytes(), ValueInfoProto::Name);
    const bool isStale = !defined_.contains(name) || (field.number() == GraphProto::ValueInfos &&
                                                      llvm::is_contained(graph.outputs, name));
    if (&graph != &model_.graph || !isStale)
      message.append(field.encoded());
  });
  for (const ModelInput &output : graph.declaredOutputs) {
    if (output.message.empty())
      message.message(GraphProto::Outputs, encodeValueInfo(output));
    else
      message.text(GraphProto::Outputs, output.message);
  }
}

Message ModelWriter::encodeNode(const ModelNode &node) {
  Message message = copyFieldsExcept(
      node.message, {NodeProto::Inputs, NodeProto::Outputs, NodeProto::Attributes});
  if (node.message.empty())
    message.text(NodeProto::OpType, node.opType);
  for (const std::string_view input : node.inputs)
    message.text(NodeProto::Inputs, input);
  for (const std::string_view output : node.outputs)
    message.text(NodeProto::Outputs, output);
  for (const Attribute &attribute : node.attributes)
    message.message(NodeProto::Attributes, encodeAttribute(attribute));
  return message;
}

Message ModelWriter::encodeAttribute(const Attribute &attribute) {
  if (const ModelGraph *subgraph = attribute.graph())
    return copyFieldsExcept(attribute.message, {AttributeProto::Graph})
        .message(AttributeProto::Graph, encodeGraph(*subgraph));
  // The source's external data stays behind.
  if (const auto *tensor = std::get_if<StoredTensor>(&attribute.value);
      tensor && integerField(tensor->message, TensorProto::IsExternal) == 1)
    return copyFieldsExcept(attribute.message, {AttributeProto::Tensor})
        .message(AttributeProto::Tensor, encodeTensor({}, tensors_.read(*tensor)));
  return Message().append(attribute.message);
}

Message ModelWriter::encodeTensor(std::string_view name, const Literal &value, bool isHollow) {
  Message message;
  for (const std::int64_t dim : value.type().shape)
    message.integer(TensorProto::Dims, dim);
  message.integer(TensorProto::ElementType, elementTypeOf(value.type().dtype));
  message.text(TensorProto::Name, name);
  if (isHollow)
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
