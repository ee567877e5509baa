#pragma once

#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Program/FolderWriter.h"

namespace gradfuse {

/// Takes one graph through the stages, and into an output folder.
class CompileJob {
public:
  CompileJob(Graph graph, const std::string &folder, const CompileOptions &options,
             const Diagnostics &diagnostics);

  /// Writes every file, with the source model if there is one, but leaves an earlier output in
  /// place.
  void stage(FolderWriter::Text source = {});
  /// The file that finish() writes last, relative to the folder.
  std::string stamp() const { return writer_.stamp(); }
  CompileSummary finish();

private:
  void timed(std::string_view name, llvm::function_ref<void()> work);
  void runStages();
  void dump(std::string_view name);
  void writeWeights();
  BodyFile storeBody(const Node &fused);
  void emitKernels();
  void emitSource(const SourceWriter &source);

  Graph graph_;
  const Backend &backend_;
  const Diagnostics &diagnostics_;
  Pipeline pipeline_;
  const CompileOptions &options_;
  Program program_;
  CompileSummary summary_;
  std::vector<PassTime> times_;
  /// The writer is declared last, since its threads read the members above.
  FolderWriter writer_;
};

} // namespace gradfuse
