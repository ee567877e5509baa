#pragma once

#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Interchange/OnnxExport.h"
#include "gradfuse/Program/FolderWriter.h"

namespace gradfuse {

/// Later entries would repeat the messages of the first, so they give only warnings that are new.
struct EntryDiagnostics {
  explicit EntryDiagnostics(const Diagnostics &user);
  Diagnostics ofFirst, ofLater;
};

/// Takes the graph of each entry through the stages, and all into an output folder.
class CompileJob {
public:
  /// `header` is that of the first graph.
  CompileJob(GraphHeader header, const std::string &folder, const CompileOptions &options,
             const EntryDiagnostics &diagnostics);

  /// Keeps the source model in the folder.
  void addSource(FolderWriter::Text source, const Graph &graph);
  /// Adds the entry of a graph that was imported with these dims, and under --with-eval its twin.
  void addShape(Graph graph, const std::map<std::string, std::int64_t> &dims);
  /// Writes every file that is left, but leaves an earlier output in place.
  void stage();
  /// The file that finish() writes last, relative to the folder.
  std::string stamp() const { return writer_.stamp(); }
  CompileSummary finish();

private:
  void timed(std::string_view name, llvm::function_ref<void()> work);
  void addEntry(Graph graph, CompileOptions options, EntryLabel label);
  void runStages(Pipeline &pipeline);
  void dump(std::string_view name);
  void writeWeights();
  void exportStep();
  BodyFile storeBody(const Node &fused);
  void emitKernels(EntryLabel label);
  void emitSource(const SourceWriter &source);

  /// The graph of the entry that is being added.
  Graph graph_;
  const Backend &backend_;
  const EntryDiagnostics &diagnostics_;
  const CompileOptions options_;
  Program program_;
  CompileSummary summary_;
  std::vector<PassTime> times_;
  /// The writer is declared after the members above, since its threads read them.
  FolderWriter writer_;
  /// Goes before the writer, since its temporary files may lie in a folder that the writer removes.
  std::optional<OnnxExport> onnx_;
};

} // namespace gradfuse
