// What surrounds the reader of any format: inputs become constants, the batch is raised, and a
// model that is refused as it stands is tried in the ways that may still serve.
#include "gradfuse/Interchange/Load.h"

#include "Batch/Raise.h"
#include "Common/BoundValues.h"
#include "Common/Inputs.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse {

/// Text IR and kernels have no open dims. A dump has had the flags applied, and may have renamed or
/// dropped the inputs that they name.
static void checkInputsOfGraph(const Graph &graph, ImportOptions options, FileKind kind) {
  if (kind == FileKind::AkgKernel && !options.dims.empty())
    fail("--dim cannot apply: a kernel has no named dims");
  options.dims.clear();
  std::vector<importing::ModelInput> inputs;
  for (const Parameter &parameter : graph.parameters()) {
    const std::string &name = graph.name(parameter.value).str();
    if (name.empty() || parameter.role != Role::Input)
      continue;
    const Type &type = graph.type(parameter.value);
    inputs.push_back(importing::declare(name, type));
    const bool isFinal = kind == FileKind::AkgKernel || graph.header.stage > Stage::Import ||
                         !graph.aliases.empty() || type.elements() == 0;
    const auto wanted = options.inputShapes.try_emplace(name, type.shape);
    if (isFinal && wanted.first->second != type.shape)
      fail("--input-shape cannot apply: {} has the fixed shape {}", quote(name),
           toString(type.shape));
    if (wanted.second && type.elements() > 0)
      options.inputShapes.erase(wanted.first);
    if (isFinal && options.values.contains(name))
      fail("--bind cannot apply to {} in a kernel or after the import stage", quote(name));
  }
  const auto isGone = [&](const auto &entry) {
    return kind == FileKind::TextIr && graph.header.target &&
           llvm::none_of(inputs, [&](const auto &input) { return input.name == entry.first; });
  };
  std::erase_if(options.inputShapes, isGone);
  std::erase_if(options.values, isGone);
  importing::bindInputs(inputs, options);
}

static void specialize(Graph &graph, const RaisedBatch &batch, const ImportOptions &options,
                       const Diagnostics &diagnostics) {
  importing::bindParameters(graph, options.values);
  if (batch.axes.empty())
    return;
  withContext([&] { return fmt::format("cannot raise the batch from 1 to {}", batch.rows); },
              [&] { batching::raiseBatch(graph, batch, options.keepTensors, diagnostics); });
  diagnostics.note(
      fmt::format("the file's batch of 1 is raised to {}{}", batch.rows, batch.remark));
}

static bool hasTensor(const Graph &graph, const std::string &name) {
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (graph.name(value).str() == name)
      return true;
  return false;
}

/// Leaves no output but that tensor, or the first output if the name is empty.
static void endGraphAt(Graph &graph, const std::string &tensor) {
  if (tensor.empty())
    graph.outputs.resize(std::min<std::size_t>(graph.outputs.size(), 1));
  else
    llvm::erase_if(graph.outputs, [&](const Output &one) { return one.name.str() != tensor; });
}

/// An open first dim need not be a batch. It is taken for one if the first output has one row too.
static void requireOneRow(const Graph &graph) {
  if (!graph.outputs.empty() &&
      !llvm::is_contained(IntsRef(graph.type(graph.outputs[0].value).shape).take_front(), 1))
    fail("the first output has no batch");
}

static LoadedFile loadOnce(const Bytes &bytes, const std::string &path, ImportOptions options,
                           const Diagnostics &diagnostics) {
  RaisedBatch batch;
  options.onRaisedBatch = [&](const RaisedBatch &raised) { batch = raised; };
  LoadedFile file = loadFile(bytes, path, options, diagnostics);
  const auto adjust = [&] {
    if (options.joinsKernels && file.kind == FileKind::AkgKernel && file.graphs.size() > 1)
      file.graphs = {joinKernels(file.graphs)};
    for (Graph &graph : file.graphs) {
      if ((file.kind == FileKind::TextIr || file.kind == FileKind::AkgKernel) &&
          !options.inputFlags().empty()) {
        batch = {};
        checkInputsOfGraph(graph, options, file.kind);
      }
      if (options.lastTensor)
        endGraphAt(graph, *options.lastTensor);
      if (options.raisesOpenBatch)
        requireOneRow(graph);
      specialize(graph, batch, options, diagnostics);
    }
  };
  withContext([&] { return path; }, adjust);
  return file;
}

/// The error's message without the file's name and the advice.
static std::string causeOf(const Error &error, const std::string &path) {
  llvm::StringRef message = error.what();
  message.consume_front(path + ": ");
  return message.split("; ").first.str();
}

/// Many ONNX files declare an open batch, and have 1 built into a Reshape all the same.
static LoadedFile loadAtAnyBatch(const Bytes &bytes, const std::string &path, ImportOptions options,
                                 const Diagnostics &diagnostics) {
  try {
    return loadOnce(bytes, path, options, diagnostics);
  } catch (const Error &asDeclared) {
    if (asDeclared.kind() != ErrorKind::Input || options.inputFlags().empty() ||
        !looksLikeOnnx(bytes.view()))
      throw;
    try {
      options.raisesOpenBatch = true;
      LoadedFile file = loadOnce(bytes, path, options, diagnostics);
      diagnostics.note("the file declares an open batch, but works only with 1: " +
                       causeOf(asDeclared, path));
      return file;
    } catch (const Error &) {
      throw Error(asDeclared);
    }
  }
}

LoadedFile loadModel(const Bytes &bytes, const std::string &path, const ImportOptions &options,
                     const Diagnostics &diagnostics) {
  for (const auto &entry : options.values)
    if (options.onExternalFile && entry.second.isFromFile())
      options.onExternalFile(entry.second.text);
  // A second attempt repeats the messages of the first.
  llvm::StringSet<> told;
  const Diagnostics once([&](Severity severity, const std::string &message) {
    if (told.insert(message).second)
      severity == Severity::Note ? diagnostics.note(message) : diagnostics.warn(message);
  });
  ImportOptions whole = options;
  whole.lastTensor.reset();
  try {
    return loadAtAnyBatch(bytes, path, whole, once);
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::Input || !options.lastTensor)
      throw;
    LoadedFile file = loadAtAnyBatch(bytes, path, options, once);
    for (const Graph &graph : file.graphs)
      if (graph.outputs.empty() && !hasTensor(graph, *options.lastTensor))
        fail("{}; nor has it a tensor {} to end at", error.what(), quote(*options.lastTensor));
    diagnostics.note(
        fmt::format("only what {} needs is imported, since the rest is refused: {}",
                    options.lastTensor->empty() ? "the first output" : quote(*options.lastTensor),
                    causeOf(error, path)));
    return file;
  }
}

} // namespace gradfuse
