// Decodes the messages of onnx.proto. Each function names the fields that it reads.
#include "Common/Wire.h"
#include "Onnx/Model.h"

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
  enum { Float = 1, Int = 2, String = 3, Floats = 6, IntList = 7, Strings = 8 };
  if (type == Float)
    hold<double>(attribute);
  else if (type == Int)
    hold<std::int64_t>(attribute);
  else if (type == String)
    hold<std::string_view>(attribute);
  else if (type == Floats)
    hold<std::vector<double>>(attribute);
  else if (type == IntList)
    hold<Ints>(attribute);
  else if (type == Strings)
    hold<std::vector<std::string_view>>(attribute);
}

Attribute readAttribute(std::string_view message, int depth) {
  enum { Name = 1, F, I, S, T, G, Floats, IntList, Strings, Kind = 20, Reference };
  Attribute attribute;
  std::int64_t type = 0;
  forEachField(message, [&](const Field &field) {
    switch (field.number()) {
    case Name:
      attribute.name = field.bytes();
      break;
    case F: {
      std::vector<double> values;
      appendFloats(field, values);
      attribute.value = values.empty() ? 0.0 : values.back();
      break;
    }
    case I:
      attribute.value = field.integer();
      break;
    case S:
      attribute.value = field.bytes();
      break;
    case T:
      attribute.value = StoredTensor{field.bytes()};
      break;
    case G:
      attribute.value = std::make_shared<ModelGraph>(readGraph(field.bytes(), depth + 1));
      break;
    case Floats:
      appendFloats(field, hold<std::vector<double>>(attribute));
      break;
    case IntList:
      field.forEachInteger([&](std::int64_t value) { hold<Ints>(attribute).push_back(value); });
      break;
    case Strings:
      hold<std::vector<std::string_view>>(attribute).push_back(field.bytes());
      break;
    case Kind:
      type = field.integer();
      break;
    case Reference:
      attribute.reference = field.bytes();
      break;
    }
  });
  if (std::holds_alternative<std::monostate>(attribute.value))
    applyDeclaredType(attribute, type);
  return attribute;
}

ModelNode readNode(std::string_view message, int depth) {
  enum { Input = 1, Output, Name, OpType, Attributes, Domain = 7, Overload };
  ModelNode node;
  forEachField(message, [&](const Field &field) {
    switch (field.number()) {
    case Input:
      node.inputs.push_back(field.bytes());
      break;
    case Output:
      node.outputs.push_back(field.bytes());
      break;
    case Name:
      node.name = field.bytes();
      break;
    case OpType:
      node.opType = field.bytes();
      break;
    case Attributes:
      node.attributes.push_back(readAttribute(field.bytes(), depth));
      break;
    case Domain:
      node.domain = canonicalDomain(field.bytes());
      break;
    case Overload:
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
  enum { Dim = 1, Size = 1, Name = 2 };
  std::vector<DeclaredDim> dims;
  forEachField(shape, [&](const Field &entry) {
    if (entry.number() != Dim)
      return;
    DeclaredDim &dim = dims.emplace_back();
    forEachField(entry.bytes(), [&](const Field &field) {
      if (field.number() == Size)
        dim.size = field.integer();
      else if (field.number() == Name && field.bytes() != "?")
        dim.name = field.bytes();
    });
  });
  return dims;
}

enum ValueInfoField { ValueName = 1, ValueType = 2, ValueMetadata = 4 };

ModelInput readInput(std::string_view valueInfo) {
  enum { TensorType = 1, ElementType = 1, Dims = 2 };
  ModelInput input;
  input.name = bytesField(valueInfo, ValueName);
  forEachField(bytesField(bytesField(valueInfo, ValueType), TensorType), [&](const Field &field) {
    input.isTensor = true;
    if (field.number() == ElementType)
      input.elementType = field.integer();
    else if (field.number() == Dims)
      input.dims = readDims(field.bytes());
  });
  return input;
}

void readProvenance(std::string_view valueInfo, ModelGraph &graph) {
  forEachField(valueInfo, [&](const Field &field) {
    if (field.number() != ValueMetadata)
      return;
    const Entry entry(field.bytes());
    if (entry.key == "pkg.torch.export.graph_signature.InputSpec.kind")
      graph.provenance[bytesField(valueInfo, ValueName)].kind = entry.value;
    else if (entry.key == "pkg.onnxscript.optimizer.folded_from")
      graph.provenance[bytesField(valueInfo, ValueName)].foldedFrom = entry.value;
  });
}

ModelGraph readGraph(std::string_view message, int depth) {
  enum { Nodes = 1, Initializers = 5, Inputs = 11, Outputs, ValueInfos, Sparse = 15, Metadata };
  enum { TensorName = 8 };
  if (depth > maxNesting)
    fail("subgraphs nest more than {} deep; flatten the model's control flow", maxNesting);
  ModelGraph graph;
  forEachField(message, [&](const Field &field) {
    switch (field.number()) {
    case Nodes:
      graph.nodes.push_back(readNode(field.bytes(), depth));
      break;
    case Initializers:
      graph.initializers.push_back({bytesField(field.bytes(), TensorName), {field.bytes()}});
      break;
    case Inputs:
      graph.inputs.push_back(readInput(field.bytes()));
      break;
    case Outputs:
      graph.outputs.push_back(bytesField(field.bytes(), ValueName));
      break;
    case ValueInfos:
      readProvenance(field.bytes(), graph);
      break;
    case Sparse:
      fail("sparse initializers are not supported; store them as dense tensors");
    case Metadata:
      if (const Entry entry(field.bytes());
          entry.key == "pkg.torch.export.ExportedProgram.graph_signature")
        graph.signature = entry.value;
      break;
    }
  });
  return graph;
}

void readOpset(std::string_view message, std::int64_t &opset) {
  enum { Domain = 1, Version };
  if (!canonicalDomain(bytesField(message, Domain)).empty())
    return;
  forEachField(message, [&](const Field &field) {
    if (field.number() == Version)
      opset = field.integer();
  });
}

void readFunction(std::string_view message, Model &model) {
  enum { Name = 1, Inputs = 4, Outputs, Nodes = 7, Opsets = 9, Domain, Defaults, Overload = 13 };
  Function function;
  forEachField(message, [&](const Field &field) {
    switch (field.number()) {
    case Inputs:
      function.body.inputs.emplace_back().name = field.bytes();
      break;
    case Outputs:
      function.body.outputs.push_back(field.bytes());
      break;
    case Nodes:
      function.body.nodes.push_back(readNode(field.bytes(), 0));
      break;
    case Opsets:
      readOpset(field.bytes(), function.opset);
      break;
    case Defaults:
      function.defaults.push_back(readAttribute(field.bytes(), 0));
      break;
    }
  });
  model.functions[{canonicalDomain(bytesField(message, Domain)), bytesField(message, Name),
                   bytesField(message, Overload)}] = std::move(function);
}

} // namespace

Model readModel(std::string_view bytes) {
  enum { Producer = 2, MainGraph = 7, Opsets, Functions = 25 };
  Model model;
  bool hasGraph = false;
  bool hasOpsets = false;
  forEachField(bytes, [&](const Field &field) {
    switch (field.number()) {
    case Producer:
      model.producer = field.bytes();
      break;
    case MainGraph:
      model.graph = readGraph(field.bytes(), 0);
      hasGraph = true;
      break;
    case Opsets:
      readOpset(field.bytes(), model.opset);
      hasOpsets = true;
      break;
    case Functions:
      readFunction(field.bytes(), model);
      break;
    }
  });
  if (!hasGraph || !hasOpsets)
    refuseDamagedFile();
  return model;
}

} // namespace gradfuse::onnx
