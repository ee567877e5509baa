// The import stage, around the readers of the file formats.
#include "gradfuse/Driver/Pipeline.h"

#include "Normalize.h"
#include "gradfuse/Backends/Backends.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Interchange/Load.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse {

std::string CompileOptions::originalName(std::string tensor) const {
  for (const Rename &rename : llvm::reverse(renames))
    if (rename.to == tensor)
      tensor = rename.from;
  return tensor;
}

/// The importer must keep what later stages refer to, and knows it by the model's own names.
static ImportOptions importOptionsOf(const CompileOptions &options) {
  ImportOptions import = options.import;
  const TrainingOptions &training = options.training;
  import.trains = training.grad != GradSet::None || !training.derivatives.empty();
  for (const std::string &glob : training.wrt)
    import.weightGlobs.push_back(options.originalName(glob));
  for (const std::string &name : training.namedTensors())
    import.keepTensors.push_back(options.originalName(name));
  if (training.loss != LossKind::None && training.derivatives.empty())
    import.lastTensor = options.originalName(training.lossOn.value_or(""));
  if (training.newHead)
    import.lastTensor = options.originalName(training.newHead->tensor);
  if (training.lossGraph) {
    for (const std::string &name : training.lossGraph->ownInputs) {
      import.inputShapes.erase(name);
      import.values.erase(name);
    }
    for (const std::string &name : training.lossGraph->ownDims)
      import.dims.erase(name);
  }
  return import;
}

static std::vector<std::string> tensorNamesOf(const Graph &graph) {
  std::vector<std::string> names;
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (!graph.name(value).empty())
      names.push_back(graph.name(value).str());
  for (const Output &output : graph.outputs)
    names.push_back(output.name.str());
  return names;
}

static void renameTensor(Graph &graph, const Rename &rename, FileKind kind) {
  const std::vector<std::string> names = tensorNamesOf(graph);
  const bool taken = llvm::is_contained(names, rename.to);
  // A dump already has the new name.
  if (kind == FileKind::TextIr && taken &&
      (graph.header.stage > Stage::Import || !llvm::is_contained(names, rename.from)))
    return;
  if (!llvm::is_contained(names, rename.from))
    fail("--rename: no tensor is named {}{}", quote(rename.from), suggest(rename.from, names));
  if (taken)
    fail("--rename: a tensor is named {} already; choose another name", quote(rename.to));
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (graph.name(value).str() == rename.from)
      graph.setName(value, rename.to);
  for (Output &output : graph.outputs)
    if (output.name.str() == rename.from)
      output.name = rename.to;
}

/// Refuses a name that no tensor has, with a command that shows them all.
static void requireTensor(const Graph &graph, std::string_view flag, const std::string &name,
                          const std::string &path, const CompileOptions &options) {
  const std::vector<std::string> names = tensorNamesOf(graph);
  if (llvm::is_contained(names, name))
    return;
  std::string hint = suggest(name, names);
  if (hint.empty()) {
    constexpr std::size_t mostShown = 6;
    std::vector<std::string> last;
    for (const Node &node : llvm::reverse(graph.nodes()))
      if (last.size() < mostShown && !graph.name(node.result()).empty() &&
          node.op != Op::Constant && isFloat(graph.type(node.result()).dtype))
        last.insert(last.begin(), graph.name(node.result()).str());
    std::vector<std::string> words = options.import.inputFlags();
    words.insert(words.begin(), shellWord(path.size() > 1 && path[0] == '-' ? "./" + path : path));
    hint = fmt::format("; {}`gradfuse opt {}` prints them all",
                       last.empty() ? "" : "its last are " + quoteList(last, mostShown) + ", and ",
                       llvm::join(words, " "));
  }
  fail("{}: the model has no tensor {}{}", flag, quote(name), hint);
}

static void chooseTarget(GraphHeader &header, std::optional<TargetKind> wanted) {
  if (wanted && header.target && wanted != header.target && header.stage >= Stage::Simplify)
    fail("--target={} cannot apply: the graph is past the {} stage for {}; start from an earlier "
         "dump",
         targetName(*wanted), stageName(header.stage), targetName(*header.target));
  if (wanted && header.target && wanted != header.target)
    header.codegen.reset();
  header.target = wanted.value_or(header.target.value_or(defaultTarget));
}

/// The header names the code generator only if it is not the target's default.
static void chooseCodegen(GraphHeader &header, std::optional<Codegen> wanted) {
  const Codegen chosen = backendOf(*header.target, wanted ? wanted : header.codegen).codegen;
  if (const Codegen own = backendOf(*header.target, header.codegen).codegen;
      chosen != own && header.stage >= Stage::Simplify)
    fail("--codegen={} cannot apply: the graph is past the {} stage for --codegen={}; start from "
         "an earlier dump",
         codegenName(chosen), stageName(header.stage), codegenName(own));
  header.codegen =
      chosen == backendOf(*header.target).codegen ? std::nullopt : std::optional(chosen);
}

std::vector<Graph> importGraphs(const std::string &path, const CompileOptions &options,
                                const Diagnostics &diagnostics, bool joinEnvelope) {
  return importGraphs(mapFile(path), path, options, diagnostics, joinEnvelope);
}

std::vector<Graph> importGraphs(const Bytes &bytes, const std::string &path,
                                const CompileOptions &options, const Diagnostics &diagnostics,
                                bool joinEnvelope) {
  ImportOptions import = importOptionsOf(options);
  import.joinsKernels = joinEnvelope;
  LoadedFile file = loadModel(bytes, path, import, diagnostics);
  const TrainingOptions &training = options.training;
  withContext([&] { return path; },
              [&] {
                for (Graph &graph : file.graphs) {
                  for (const Rename &rename : options.renames)
                    renameTensor(graph, rename, file.kind);
                  if (graph.header.stage == Stage::Import && training.newHead)
                    requireTensor(graph, "--new-head", training.newHead->tensor, path, options);
                  else if (graph.header.stage == Stage::Import && training.lossOn &&
                           training.loss != LossKind::None && training.derivatives.empty())
                    requireTensor(graph, "--loss-on", *training.lossOn, path, options);
                  chooseTarget(graph.header, options.target);
                  chooseCodegen(graph.header, options.codegen);
                  normalize(graph);
                  verify(graph);
                }
              });
  return std::move(file.graphs);
}

} // namespace gradfuse
