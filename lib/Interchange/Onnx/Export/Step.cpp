// Gives a step the inputs and outputs that it has in ONNX, where nothing is written in place.
#include "gradfuse/Interchange/OnnxExport.h"

#include "Onnx/Export/GraphWriter.h"
#include "Onnx/Export/Lower.h"
#include "Onnx/Export/Spellings.h"
#include "Onnx/Fields.h"
#include "Onnx/Message.h"
#include "Onnx/ModelFiles.h"
#include "Onnx/OwnModels.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Writes.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringMap.h>

namespace gradfuse {
namespace onnx::exporting {
namespace {

/// A larger model keeps its tensors in a file of their own, so that viewers still open it quickly.
constexpr std::size_t maxBytesInOneFile = std::size_t{16} << 20;

void returnWrites(Graph &step) {
  Builder build(step);
  for (const auto &[position, value] : finalWrites(step)) {
    const ValueId written = step.parameters()[position].value;
    step.outputs.push_back(
        {reshape(build(value), step.type(written).shape), step.name(written).str() + ".next"});
  }
  step.aliases.clear();
}

/// The tensors of the interface by name. ONNX has one space of names for inputs and outputs.
llvm::StringMap<ValueId> interfaceOf(const Graph &step) {
  llvm::StringMap<ValueId> tensors;
  const auto add = [&](const Name &name, ValueId value) {
    if (tensors.try_emplace(name.str(), value).first->second != value)
      fail("two of the file's inputs and outputs would be named {}; give one another name with "
           "--rename",
           quote(name.str()));
  };
  for (const Parameter &parameter : step.parameters())
    add(step.name(parameter.value), parameter.value);
  for (const Output &output : step.outputs)
    add(output.name, output.value);
  return tensors;
}

std::optional<Literal> defaultOf(const Parameter &parameter, const Type &type) {
  if (!parameter.initial && parameter.role == Role::State)
    return Literal::splat(type.dtype, type.shape, 0);
  return parameter.initial;
}

void fillModel(const Graph &step, Model &model, StoredValues &stored) {
  model.opset = writtenOpset;
  model.message = model.keep(
      Message()
          .integer(ModelProto::IrVersion, writtenIrVersion)
          .text(ModelProto::Producer, ownProducer)
          .message(ModelProto::Opsets, Message().integer(OpsetProto::Version, writtenOpset))
          .encoded());
  ModelGraph &graph = model.graph;
  graph.message = model.keep(Message().text(GraphProto::Name, step.header.name).encoded());

  GraphWriter writer(model, stored);
  const llvm::StringMap<ValueId> interface = interfaceOf(step);
  for (const llvm::StringRef name : interface.keys())
    writer.newName(name.str());

  const Uses uses(step);
  Names arguments;
  for (const Parameter &parameter : step.parameters()) {
    const std::string &name = step.name(parameter.value).str();
    const Type &type = step.type(parameter.value);
    const std::optional<Literal> initial = defaultOf(parameter, type);
    arguments.push_back(name);
    // A weight that nobody will change is no input, so that a runtime may fold and pack it.
    const bool mayChange = parameter.role == Role::Input || interface.count(name + ".next") != 0 ||
                           interface.count(name + ".grad") != 0;
    if (!mayChange && !uses.isUsed(parameter.value))
      continue;
    if (mayChange || !initial)
      graph.inputs.push_back(declare(name, type));
    if (initial)
      stored.push_back({name, *initial});
  }
  for (const Output &output : step.outputs) {
    graph.outputs.push_back(output.name.str());
    graph.declaredOutputs.push_back(declare(output.name.str(), step.type(output.value)));
  }
  writer.writeGraph(step, arguments, graph.outputs);
}

} // namespace
} // namespace onnx::exporting

OnnxExport::OnnxExport(Graph step, const std::string &path) {
  onnx::exporting::returnWrites(step);
  onnx::exporting::lowerForOnnx(step);
  onnx::Model model;
  onnx::StoredValues stored;
  onnx::exporting::fillModel(step, model, stored);
  onnx::TensorReader noFile({}, importing::ExternalFiles(parentPath(path)));
  files_ = std::make_unique<onnx::ModelFiles>(model, stored, noFile, path,
                                              onnx::exporting::maxBytesInOneFile);
}

OnnxExport::~OnnxExport() = default;

void OnnxExport::commit(const Diagnostics &diagnostics) { files_->commit(diagnostics); }

std::string OnnxExport::dataPathOf(const std::string &path) {
  return onnx::ModelFiles::dataPathOf(path);
}

} // namespace gradfuse
