#include "MindIR/Model.h"

#include "Common/Wire.h"
#include "MindIR/Decoder.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::mindir {
namespace {

// The field numbers of mind_ir.proto.
enum ModelField {
  Producer = 2,
  MainGraph = 7,
  Functions = 8,
  LittleEndian = 10,
  Primitives = 12,
  Version = 13,
};
enum GraphField { GraphNodes = 1, GraphName, GraphWeights, GraphInputs = 5, GraphOutput };
enum NodeField { NodeInputs = 1, NodeOutput, NodeOp = 4, NodeAttributes, NodeScope = 7 };
enum PrimitiveField { PrimitiveName = 1, PrimitiveOp, PrimitiveAttributes };
enum ValueInfoField { ValueInfoName = 1, ValueInfoTensor };

constexpr std::int64_t newestVersion = 3;

Attribute readAttribute(std::string_view message) { return {bytesField(message, 1), message}; }

ModelInput readInput(std::string_view message) {
  const std::string_view tensor = bytesField(message, ValueInfoTensor);
  const TensorHeader header(tensor);
  ModelInput input{bytesField(message, ValueInfoName), !tensor.empty(), header.elementType, {}};
  constexpr std::int64_t unknownRank = -2;
  if (!llvm::is_contained(header.dims, unknownRank)) {
    input.dims.emplace();
    for (const std::int64_t size : header.dims)
      input.dims->push_back({size, {}});
  }
  return input;
}

void requireSpecialised(const ModelNode &node) {
  for (const std::string_view prefix : {"MetaFuncGraph::", "ClassType::", "S-Prim-", "S_Prim_"})
    if (node.op.starts_with(prefix))
      fail("the MindIR graph is unspecialised: node {} calls {}, which has no types or shapes yet; "
           "export the model with mindspore.export and example inputs",
           quote(node.label()), quote(node.op));
}

} // namespace

Model::Model(std::string_view bytes) {
  if (isEncrypted(bytes))
    fail("the MindIR file is encrypted; export the model again without enc_key");
  std::string_view mainGraph;
  std::vector<std::string_view> functions;
  // The graphs wait, because the primitives that they refer to come after them.
  forEachField(bytes, [&](const Field &field) {
    if (field.number() == MainGraph)
      mainGraph = field.bytes();
    else if (field.number() == Functions)
      functions.push_back(field.bytes());
    else if (field.number() == Primitives)
      readPrimitive(field.bytes());
    else if (field.number() == Version)
      version_ = field.integer();
    else if (field.number() == LittleEndian && field.integer() == 0)
      fail("the MindIR file is big-endian; export the model on a little-endian machine");
  });
  readGraph(mainGraph);
  for (const std::string_view function : functions)
    readGraph(function);
}

bool Model::isNewer() const { return version_ > newestVersion; }

void Model::readPrimitive(std::string_view message) {
  StoredOp primitive{bytesField(message, PrimitiveOp), {}};
  forEachField(message, [&](const Field &field) {
    if (field.number() == PrimitiveAttributes)
      primitive.attributes.push_back(readAttribute(field.bytes()));
  });
  primitives_[bytesField(message, PrimitiveName)] = std::move(primitive);
}

void Model::readGraph(std::string_view message) {
  ModelGraph &graph = graphs_.emplace_back();
  graph.nodes.reserve(countNodes(message, GraphNodes, limits::mindirNodes));
  forEachField(message, [&](const Field &field) {
    if (field.number() == GraphNodes)
      graph.nodes.push_back(readNode(field.bytes()));
    else if (field.number() == GraphName)
      graph.name = field.bytes();
    else if (field.number() == GraphInputs)
      graph.inputs.push_back(readInput(field.bytes()));
    else if (field.number() == GraphOutput)
      graph.output = bytesField(field.bytes(), ValueInfoName);
  });
  if (graph.output.empty())
    refuseDamagedFile();
  graph.weights = weightsOfGraph(message);
  byName_[graph.name] = &graph;
  for (const ModelNode &node : graph.nodes)
    if (node.op == "Constant" && !node.attributes.empty())
      constants_[node.name] = &node;
}

ModelNode Model::readNode(std::string_view message) {
  ModelNode node;
  Attributes own;
  forEachField(message, [&](const Field &field) {
    if (field.number() == NodeInputs)
      node.inputs.push_back(field.bytes());
    else if (field.number() == NodeOutput)
      node.name = field.bytes();
    else if (field.number() == NodeOp)
      node.op = field.bytes();
    else if (field.number() == NodeAttributes)
      own.push_back(readAttribute(field.bytes()));
    else if (field.number() == NodeScope)
      node.scope = field.bytes();
  });
  if (node.name.empty() || node.op.empty())
    refuseDamagedFile();

  if (llvm::StringRef target = node.op; !target.consume_front("REF::")) {
    node.attributes = nodeAttributes_.emplace_back(std::move(own));
  } else if (const auto found = primitives_.find(target); found != primitives_.end()) {
    node.op = found->second.op;
    node.attributes = found->second.attributes;
    for (const Attribute &attribute : own)
      if (attribute.name == "shape")
        node.declaredType = attribute.message;
  } else {
    node.op = target;
    node.isCall = true;
  }
  requireSpecialised(node);
  return node;
}

bool isEncrypted(std::string_view bytes) {
  return bytes.starts_with("\xD8\x5E\x3A\x7F") || bytes.starts_with("\xD9\x5E\x3A\x7F") ||
         bytes.starts_with("\xDA\x5E\x3A\x7F");
}

bool hasFieldsOfModel(std::string_view bytes) {
  // The tag of a string in field 1, where ONNX has an integer.
  if (!bytes.starts_with('\n'))
    return false;
  const auto isText = [](const Field &field) { return llvm::all_of(field.bytes(), llvm::isPrint); };
  try {
    // The header is enough, so that a truncated file is refused as such.
    std::string_view rest = bytes;
    const Field version(rest), next(rest);
    return (isText(version) && next.number() == Producer && isText(next)) ||
           !bytesField(bytesField(bytes, MainGraph), GraphOutput).empty();
  } catch (const Error &) {
    return false;
  } catch (const protozero::exception &) {
    return false;
  }
}

std::vector<std::string_view> weightsOfGraph(std::string_view message) {
  std::vector<std::string_view> weights;
  forEachField(message, [&](const Field &field) {
    if (field.number() == GraphWeights)
      weights.push_back(field.bytes());
  });
  return weights;
}

std::string_view localName(std::string_view name) { return name.substr(name.find(':') + 1); }

std::string describe(const ModelNode &node) {
  return fmt::format("{} node {}", node.isCall ? "call" : node.op, quote(node.label()));
}

} // namespace gradfuse::mindir
