// Decodes the messages of onnx.proto.
#include "Common/Wire.h"
#include "Onnx/Fields.h"
#include "Onnx/Model.h"
#include "gradfuse/Support/Limits.h"

namespace gradfuse::onnx {
namespace {

ModelGraph readGraph(std::string_view message, int depth);

std::string_view canonicalDomain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

void appendFloats(const Field &field, std::vector<double> &values) {
  const std::string_view bytes = field.fixedWidth(sizeof(float));
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(float))
    values.push_back(loadDouble(DType::Float32, bytes.data() + at));
}

template <class T> T &hold(Attribute &attribute) {
  if (!std::holds_alternative<T>(attribute.value))
    attribute.value.emplace<T>();
  return std::get<T>(attribute.value);
}

/// Writers may leave out a zero or an empty list; the declared type then says which it is.
void applyDeclaredType(Attribute &attribute, std::int64_t type) {
  if (type == AttributeType::Float)
    hold<double>(attribute);
  else if (type == AttributeType::Int)
    hold<std::int64_t>(attribute);
  else if (type == AttributeType::String)
    hold<std::string_view>(attribute);
  else if (type == AttributeType::Floats)
    hold<std::vector<double>>(attribute);
  else if (type == AttributeType::Ints)
    hold<Ints>(attribute);
  else if (type == AttributeType::Strings)
    hold<std::vector<std::string_view>>(attribute);
}

Attribute readAttribute(std::string_view message, int depth) {
  Attribute attribute{.message = message};
  std::int64_t type = 0;
  forEachField(message, [&](const Field &field) {
    switch (field.number()) {
    case AttributeProto::Name:
      attribute.name = field.bytes();
      break;
    case AttributeProto::Float: {
      std::vector<double> values;
      appendFloats(field, values);
      attribute.value = values.empty() ? 0.0 : values.back();
      break;
    }
    case AttributeProto::Int:
      attribute.value = field.integer();
      break;
    case AttributeProto::String:
      attribute.value = field.bytes();
      break;
    case AttributeProto::Tensor:
      attribute.value = StoredTensor{field.bytes()};
      break;
    case AttributeProto::Sparse:
      attribute.value = StoredTensor{field.bytes(), true};
      break;
    case AttributeProto::Graph:
      attribute.value = std::make_shared<ModelGraph>(readGraph(field.bytes(), depth + 1));
      break;
    case AttributeProto::Floats:
      appendFloats(field, hold<std::vector<double>>(attribute));
      break;
    case AttributeProto::Ints:
      field.forEachInteger([&](std::int64_t value) { hold<Ints>(attribute).push_back(value); });
      break;
    case AttributeProto::Strings:
      hold<std::vector<std::string_view>>(attribute).push_back(field.bytes());
      break;
    case AttributeProto::Type:
      type = field.integer();
      break;
    case AttributeProto::Reference:
      attribute.reference = field.bytes();
      break;
    }
  });
  if (std::holds_alternative<std::monostate>(attribute.value))
    applyDeclaredType(attribute, type);
  return attribute;
}

ModelNode readNode(std::string_view message, int depth) {
  ModelNode node{.message = message};
  forEachField(message, [&](const Field &field) {
    switch (field.number()) {
    case NodeProto::Inputs:
      node.inputs.push_back(field.bytes());
      break;
    case NodeProto::Outputs:
      node.outputs.push_back(field.bytes());
      break;
    case NodeProto::Name:
      node.name = field.bytes();
      break;
    case NodeProto::OpType:
      node.opType = field.bytes();
      break;
    case NodeProto::Attributes:
      node.attributes.push_back(readAttribute(field.bytes(), depth));
      break;
    case NodeProto::Domain:
      node.domain = canonicalDomain(field.bytes());
      break;
    case NodeProto::Overload:
      node.overload = field.bytes();
      break;
    }
  });
  for (const std::string_view output : node.outputs)
    if (node.name.empty())
      node.name = output;
  return node;
}

std::vector<DeclaredDim> readDims(std::string_view shape) {
  std::vector<DeclaredDim> dims;
  forEachField(shape, [&](const Field &entry) {
    if (entry.number() != TypeProto::Dims)
      return;
    DeclaredDim &dim = dims.emplace_back();
    forEachField(entry.bytes(), [&](const Field &field) {
      if (field.number() == TypeProto::DimSize)
        dim.size = field.integer();
      else if (field.number() == TypeProto::DimName && field.bytes() != "?")
        dim.name = field.bytes();
    });
  });
  return dims;
}

ModelInput readInput(std::string_view valueInfo) {
  ModelInput input;
  input.message = valueInfo;
  input.name = bytesField(valueInfo, ValueInfoProto::Name);
  forEachField(bytesField(bytesField(valueInfo, ValueInfoProto::Type), TypeProto::Tensor),
               [&](const Field &field) {
                 input.isTensor = true;
                 if (field.number() == TypeProto::ElementType)
                   input.elementType = field.integer();
                 else if (field.number() == TypeProto::Shape)
                   input.dims = readDims(field.bytes());
               });
  return input;
}

void readProvenance(std::string_view valueInfo, ModelGraph &graph) {
  forEachField(valueInfo, [&](const Field &field) {
    if (field.number() != ValueInfoProto::Metadata)
      return;
    const Entry entry(field.bytes());
    if (entry.key == "pkg.torch.export.graph_signature.InputSpec.kind")
      graph.provenance[bytesField(valueInfo, ValueInfoProto::Name)].kind = entry.value;
    else if (entry.key == "pkg.onnxscript.optimizer.folded_from")
      graph.provenance[bytesField(valueInfo, ValueInfoProto::Name)].foldedFrom = entry.value;
  });
}

ModelGraph readGraph(std::string_view message, int depth) {
  if (depth > limits::nesting)
    fail("subgraphs nest more than {} deep; flatten the model's control flow", limits::nesting);
  ModelGraph graph;
  graph.message = message;
  graph.nodes.reserve(countNodes(message, GraphProto::Nodes, limits::onnxNodes));
  forEachField(message, [&](const Field &field) {
    switch (field.number()) {
    case GraphProto::Nodes:
      graph.nodes.push_back(readNode(field.bytes(), depth));
      break;
    case GraphProto::Initializers:
      graph.initializers.push_back({bytesField(field.bytes(), TensorProto::Name), {field.bytes()}});
      break;
    case GraphProto::Inputs:
      graph.inputs.push_back(readInput(field.bytes()));
      break;
    case GraphProto::Outputs:
      graph.outputs.push_back(graph.declaredOutputs.emplace_back(readInput(field.bytes())).name);
      break;
    case GraphProto::ValueInfos:
      readProvenance(field.bytes(), graph);
      break;
    case GraphProto::Sparse:
      graph.initializers.push_back(
          {bytesField(bytesField(field.bytes(), SparseProto::Values), TensorProto::Name),
           {field.bytes(), true}});
      break;
    case GraphProto::Metadata:
      if (const Entry entry(field.bytes());
          entry.key == "pkg.torch.export.ExportedProgram.graph_signature")
        graph.signature = entry.value;
      break;
    }
  });
  return graph;
}

void readOpset(std::string_view message, std::int64_t &opset) {
  if (!canonicalDomain(bytesField(message, OpsetProto::Domain)).empty())
    return;
  forEachField(message, [&](const Field &field) {
    if (field.number() == OpsetProto::Version)
      opset = field.integer();
  });
}

void readFunction(std::string_view message, Model &model) {
  Function function;
  function.message = message;
  function.body.nodes.reserve(countNodes(message, FunctionProto::Nodes, limits::onnxNodes));
  forEachField(message, [&](const Field &field) {
    switch (field.number()) {
    case FunctionProto::Inputs:
      function.body.inputs.emplace_back().name = field.bytes();
      break;
    case FunctionProto::Outputs:
      function.body.outputs.push_back(field.bytes());
      break;
    case FunctionProto::Nodes:
      function.body.nodes.push_back(readNode(field.bytes(), 0));
      break;
    case FunctionProto::Opsets:
      readOpset(field.bytes(), function.opset);
      break;
    case FunctionProto::Defaults:
      function.defaults.push_back(readAttribute(field.bytes(), 0));
      break;
    }
  });
  model.functions[{canonicalDomain(bytesField(message, FunctionProto::Domain)),
                   bytesField(message, FunctionProto::Name),
                   bytesField(message, FunctionProto::Overload)}] = std::move(function);
}

} // namespace

Model readModel(std::string_view bytes) {
  Model model;
  model.message = bytes;
  bool hasGraph = false;
  bool hasOpsets = false;
  forEachField(bytes, [&](const Field &field) {
    switch (field.number()) {
    case ModelProto::Producer:
      model.producer = field.bytes();
      break;
    case ModelProto::Graph:
      model.graph = readGraph(field.bytes(), 0);
      hasGraph = true;
      break;
    case ModelProto::Opsets:
      readOpset(field.bytes(), model.opset);
      hasOpsets = true;
      break;
    case ModelProto::Functions:
      readFunction(field.bytes(), model);
      break;
    }
  });
  if (!hasGraph || !hasOpsets)
    refuseDamagedFile();
  return model;
}

} // namespace gradfuse::onnx
