// Reads the file of --loss-graph, and divides the flags for inputs between it and the model.
#include "gradfuse/Driver/LossFile.h"

#include "Normalize.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Interchange/Load.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

template <class Items> bool listsName(const Items &items, const std::string &name) {
  return llvm::any_of(items, [&](const auto &item) { return item.name == name; });
}

/// Finds the names in the flags that only the loss graph has.
void findOwnNames(LossGraph &loss, const ModelOutline &outline, const ImportOptions &flags,
                  const Bytes &model, const std::string &modelPath) {
  for (const std::string &name : loss.inputs)
    if (flags.inputShapes.contains(name) || flags.values.contains(name))
      loss.ownInputs.push_back(name);
  for (const ModelOutline::OpenDim &dim : outline.openDims)
    if (flags.dims.contains(dim.name))
      loss.ownDims.push_back(dim.name);
  if (loss.ownInputs.empty() && loss.ownDims.empty())
    return;

  const ModelOutline other = outlineFile(model, modelPath);
  std::erase_if(loss.ownInputs, [&](const auto &name) { return listsName(other.inputs, name); });
  std::erase_if(loss.ownDims, [&](const auto &name) { return listsName(other.openDims, name); });
  // The one open dim of a .pt2 file takes a lone --dim of any name.
  if (kindOfFile(model.view()) == FileKind::Torch && other.openDims.size() == 1 &&
      flags.dims.size() == 1 && flags.inputShapes.size() <= loss.ownInputs.size())
    loss.ownDims.clear();
}

ImportOptions importOptionsOfLoss(const LossGraph &loss, const CompileOptions &options) {
  ImportOptions import;
  for (const std::string &name : loss.ownInputs) {
    if (options.import.inputShapes.contains(name))
      import.inputShapes[name] = options.import.inputShapes.at(name);
    if (options.import.values.contains(name))
      import.values[name] = options.import.values.at(name);
  }
  for (llvm::StringRef glob : options.training.wrt)
    if (glob.consume_front(lossGraphPrefix) || glob.find('*') == 0)
      import.weightGlobs.push_back(glob.str());
  import.trains = options.training.grad != GradSet::None;
  import.joinsKernels = true;
  import.onExternalFile = options.import.onExternalFile;
  return import;
}

Graph importLoss(const Bytes &file, const std::string &path, const ImportOptions &import,
                 const Diagnostics &diagnostics) {
  const Diagnostics named([&](Severity severity, const std::string &message) {
    const std::string text = path + ": " + message;
    severity == Severity::Note ? diagnostics.note(text) : diagnostics.warn(text);
  });
  std::vector<Graph> graphs = loadModel(file, path, import, named).graphs;
  if (graphs.size() != 1)
    fail("{} holds {}; a loss is one", path, plural(std::ssize(graphs), "graph"));
  Graph &graph = graphs.front();
  if (graph.header.stage > Stage::Import)
    fail("{} is past the {} stage; give the model itself, or its 00_import.ir", path,
         stageName(graph.header.stage));
  graph.header = {.name = "loss"};
  normalize(graph);
  withContext([&] { return path; }, [&] { verify(graph); });
  return std::move(graph);
}

} // namespace

void openLossGraph(CompileOptions &options, const Bytes &model, const std::string &modelPath) {
  if (!options.training.lossGraph)
    return;
  LossGraph &loss = *options.training.lossGraph;
  const auto flag = [] { return "--loss-graph"; };
  const Bytes file = withContext(flag, [&] { return mapFile(loss.path); });
  const ModelOutline outline = withContext(flag, [&] { return outlineFile(file, loss.path); });
  if (options.import.onExternalFile)
    options.import.onExternalFile(loss.path);
  for (const ModelOutline::Tensor &input : outline.inputs)
    loss.inputs.push_back(input.name);
  findOwnNames(loss, outline, options.import, model, modelPath);
  loss.dims = options.import.dims;
  loss.load = [file, path = loss.path, common = importOptionsOfLoss(loss, options),
               hasRules = options.import.gradientRules.has_value()](
                  const LossGraph::Shapes &matched, const LossGraph::Dims &dims,
                  const Diagnostics &diagnostics) {
    if (hasRules)
      diagnostics.note("--grad-rules applies to the model, and not to the loss graph");
    ImportOptions import = common;
    import.offeredShapes = matched;
    import.offeredDims = dims;
    return importLoss(file, path, import, diagnostics);
  };
}

} // namespace gradfuse
