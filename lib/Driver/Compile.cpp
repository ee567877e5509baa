#include "gradfuse/Driver/Compile.h"

#include "CompileJob.h"
#include "gradfuse/Interchange/Load.h"
#include "gradfuse/Interchange/OnnxSave.h"
#include "gradfuse/Support/Depfile.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Stopwatch.h"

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
  CompileJob job(std::move(graph), folder, options, diagnostics);
  job.stage();
  return job.finish();
}

CompileSummary compile(const std::string &path, const std::string &folder, CompileOptions options,
                       const Diagnostics &diagnostics) {
  Stopwatch stopwatch;
  std::set<std::string> filesRead(options.device.opInfoFiles.begin(),
                                  options.device.opInfoFiles.end());
  filesRead.insert(path);
  options.import.onExternalFile = [&](const std::string &file) { filesRead.insert(file); };
  std::int64_t storedConstants = 0;
  options.import.onConstants = [&](std::int64_t count) { storedConstants = count; };
  const Bytes file = mapFile(path);
  std::vector<Graph> graphs = importGraphs(file, path, options, diagnostics, /*joinEnvelope=*/true);
  if (graphs.size() != 1)
    fail("{} holds {} graphs; compile takes one", path, graphs.size());
  if (path != "-")
    options.modelName =
        pathStem(path.substr(0, path.ends_with(".zst") ? path.size() - 4 : path.size()));
  FolderWriter::Text source;
  if (kindOfFile(file.view()) == FileKind::Onnx)
    source = skeletonOf(file, path, graphs.front(), options);
  const PassTime import{"import", stopwatch.lap()};

  CompileJob job(std::move(graphs.front()), folder, options, diagnostics);
  withContext([&] { return path; }, [&] { job.stage(std::move(source)); });
  if (!options.depfile.empty())
    writeFile(options.depfile, depfileRule(joinPath(folder, job.stamp()), filesRead));
  CompileSummary summary = job.finish();
  summary.storedConstants = storedConstants;
  summary.passes.times.insert(summary.passes.times.begin(), import);
  return summary;
}

} // namespace gradfuse
