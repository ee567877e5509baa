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

bool isExternal(const Attribute &attribute) {
  const auto *tensor = std::get_if<StoredTensor>(&attribute.value);
  return tensor && integerField(tensor->message, TensorProto::IsExternal) == 1;
}

/// Whether the file's own bytes still spell the node.
bool isUnchanged(const ModelNode &node) {
  const auto isInMessage = [&](std::string_view name) {
    return !std::less()(name.data(), node.message.data()) &&
           !std::less()(node.message.data() + node.message.size(), name.data());
  };
  return !node.message.empty() && llvm::all_of(node.inputs, isInMessage) &&
         llvm::all_of(node.outputs, isInMessage) &&
         llvm::none_of(node.attributes, [](const Attribute &attribute) {
           return attribute.graph() || isExternal(attribute);
         });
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
    : tensors_(tensors), dataName_(std::move(dataName)) {
  Message graph = encodeGraph(model.graph, staleDeclarations(model.graph, stored));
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
Message ModelWriter::encodeGraph(const ModelGraph &graph, const NameSet &undeclared) {
  Message message = copyFieldsExcept(graph.message, {GraphProto::Nodes, GraphProto::Initializers,
                                                     GraphProto::Inputs, GraphProto::Outputs,
                                                     GraphProto::ValueInfos});
  for (const ModelNode &node : graph.nodes) {
    if (isUnchanged(node))
      message.text(GraphProto::Nodes, node.message);
    else
      message.message(GraphProto::Nodes, encodeNode(node));
  }
  forEachField(graph.message, [&](const Field &field) {
    if (isDeclaration(field) &&
        !undeclared.contains(bytesField(field.bytes(), ValueInfoProto::Name)))
      message.append(field.encoded());
  });
  for (const ModelInput &output : graph.declaredOutputs) {
    if (output.message.empty())
      message.message(GraphProto::Outputs, encodeValueInfo(output));
    else
      message.text(GraphProto::Outputs, output.message);
  }
  return message;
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
        .message(AttributeProto::Graph, encodeGraph(*subgraph, {}));
  // The source's external data stays behind.
  if (isExternal(attribute))
    return copyFieldsExcept(attribute.message, {AttributeProto::Tensor})
        .message(AttributeProto::Tensor,
                 encodeTensor({}, tensors_.read(std::get<StoredTensor>(attribute.value))));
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
