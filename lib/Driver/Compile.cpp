#include "gradfuse/Driver/Compile.h"

#include "CompileJob.h"
#include "gradfuse/Driver/Entries.h"
#include "gradfuse/Interchange/Load.h"
#include "gradfuse/Interchange/OnnxExport.h"
#include "gradfuse/Interchange/OnnxSave.h"
#include "gradfuse/Support/Depfile.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Stopwatch.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse {

/// The folder keeps the model itself, not its path, which would differ from one checkout to the
/// next.
static FolderWriter::Text skeletonOf(const Bytes &file, const std::string &path, const Graph &graph,
                                     const CompileOptions &options) {
  std::vector<std::string> weights;
  for (const Parameter &parameter : graph.parameters())
    if (parameter.role == Role::Weight)
      weights.push_back(options.originalName(graph.name(parameter.value).str()));
  return [file, home = parentPath(path), weights = std::move(weights)](TextSink sink) {
    sink(onnxSkeleton(file, home, weights));
  };
}

int exitStatusOf(const std::exception &error) {
  const auto *own = dynamic_cast<const Error *>(&error);
  const ErrorKind kind = own ? own->kind() : ErrorKind::Internal;
  return kind == ErrorKind::Input ? 1 : kind == ErrorKind::Mismatch ? 2 : 3;
}

CompileSummary compile(Graph graph, const std::string &folder, const CompileOptions &options,
                       const Diagnostics &diagnostics) {
  const EntryDiagnostics messages(diagnostics);
  CompileJob job(graph.header, folder, options, messages);
  job.addShape(std::move(graph), {});
  job.stage();
  return job.finish();
}

static Graph importEntry(const Bytes &file, const std::string &path, const CompileOptions &options,
                         const Diagnostics &diagnostics) {
  std::vector<Graph> graphs = importGraphs(file, path, options, diagnostics, /*joinEnvelope=*/true);
  if (graphs.size() != 1)
    fail("{} holds {} graphs; compile takes one", path, graphs.size());
  return std::move(graphs.front());
}

static void refuseExportOverOthers(const CompileOptions &options,
                                   const std::set<std::string> &filesRead) {
  if (options.emitOnnx.empty())
    return;
  for (const std::string &written : {options.emitOnnx, OnnxExport::dataPathOf(options.emitOnnx)}) {
    for (const std::string &file : filesRead)
      if (file != "-" && isSameFile(written, file))
        fail("--emit-onnx={} would replace {}, which this command reads; name another file",
             options.emitOnnx, file);
    if (!options.depfile.empty() && isSameFile(written, options.depfile))
      fail("--emit-onnx and --depfile would both write {}; name another file", written);
  }
}

CompileSummary compile(const std::string &path, const std::string &folder, CompileOptions options,
                       const Diagnostics &diagnostics) {
  Stopwatch stopwatch;
  const auto shapes = combinationsOfDims(options);
  std::set<std::string> filesRead(options.device.opInfoFiles.begin(),
                                  options.device.opInfoFiles.end());
  filesRead.insert(path);
  options.import.onExternalFile = [&](const std::string &file) { filesRead.insert(file); };
  std::int64_t storedConstants = 0;
  options.import.onConstants = [&](std::int64_t count) { storedConstants = count; };
  const Bytes file = mapFile(path);
  const FileKind kind = withContext([&] { return path; }, [&] { return kindOfFile(file.view()); });
  if (shapes.size() > 1 && (kind == FileKind::TextIr || kind == FileKind::AkgKernel))
    fail("--dim cannot give several entries: {} has no named dims; compile the model itself", path);
  const EntryDiagnostics messages(diagnostics);
  Graph graph = importEntry(file, path, options, messages.ofFirst);
  if (path != "-")
    options.modelName =
        pathStem(path.substr(0, path.ends_with(".zst") ? path.size() - 4 : path.size()));
  PassTime import{"import", stopwatch.lap()};

  CompileJob job(graph.header, folder, options, messages);
  if (kind == FileKind::Onnx)
    job.addSource(skeletonOf(file, path, graph, options), graph);
  withContext([&] { return path; }, [&] { job.addShape(std::move(graph), shapes.front()); });
  for (const auto &dims : llvm::drop_begin(shapes)) {
    options.import.dims = dims;
    const auto add = [&] {
      stopwatch.lap();
      Graph later = importEntry(file, path, options, messages.ofLater);
      import.seconds += stopwatch.lap();
      job.addShape(std::move(later), dims);
    };
    withContext([&] { return "with " + llvm::join(options.import.inputFlags(), " "); }, add);
  }
  withContext([&] { return path; }, [&] { job.stage(); });
  refuseExportOverOthers(options, filesRead);
  if (!options.depfile.empty())
    writeFile(options.depfile, depfileRule(joinPath(folder, job.stamp()), filesRead));
  CompileSummary summary = job.finish();
  summary.storedConstants = storedConstants;
  summary.passes.times.insert(summary.passes.times.begin(), import);
  return summary;
}

} // namespace gradfuse
