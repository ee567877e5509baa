// Runs passes and stages, and verifies and times each pass.
#pragma once

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Plan/Budget.h"

namespace gradfuse {

/// The import stage: loads a file, renames its tensors and sets the target of each graph.
/// With `joinEnvelope`, the kernels of an envelope become one graph.
std::vector<Graph> importGraphs(const std::string &path, const CompileOptions &options,
                                const Diagnostics &diagnostics, bool joinEnvelope);
/// The same for a file that is already mapped.
std::vector<Graph> importGraphs(const Bytes &bytes, const std::string &path,
                                const CompileOptions &options, const Diagnostics &diagnostics,
                                bool joinEnvelope);

/// Gives the options the precision of a dump unless they name one, and records theirs in `header`.
CompileOptions withPrecisionOf(GraphHeader &header, CompileOptions options);

/// Refuses what the back end cannot do, fills in the defaults, and reads the files of --op-info.
CompileOptions resolveOptions(CompileOptions options, const Backend &backend);

struct PassTime {
  std::string_view pass;
  double seconds = 0;
};

/// What the passes found out, for report.json and the terminal.
struct PipelineReport {
  TrainingReport training;
  TargetReport target;
  FusionReport fusion;
  /// Set under --memory-budget.
  std::optional<BudgetReport> budget;
  std::vector<PassTime> times;
};

class Pipeline {
public:
  /// A pass with its options bound, at its place in a stage.
  struct BoundPass {
    Stage stage;
    std::string_view name, summary;
    std::function<void(Graph &)> run;
  };
  using Observer = std::function<void(const BoundPass &pass, const Graph &graph)>;

  Pipeline(CompileOptions options, const Backend &backend, const Diagnostics &diagnostics);
  Pipeline(const Pipeline &) = delete;

  /// The passes in running order. One may stand more than once.
  const std::vector<BoundPass> &passes() const { return passes_; }
  const PipelineReport &report() const { return report_; }
  PipelineReport takeReport() { return std::exchange(report_, {}); }
  const CompileOptions &options() const { return options_; }

  void runStage(Graph &graph, Stage stage);
  /// Takes the name of a stage or of a pass.
  void run(Graph &graph, std::string_view name);

  /// Called after each pass.
  Observer afterPass;

private:
  template <class Options, class Report>
  void addPasses(Stage stage, llvm::ArrayRef<Pass<PassContext<Options, Report>>> passes,
                 const Options &options, Report &report);
  void addTargetPasses(Stage stage, TargetPasses Backend::*list);
  void runNamed(Graph &graph, std::string_view name);
  void runPass(Graph &graph, const BoundPass &pass);

  const Backend &backend_;
  CompileOptions options_;
  const Diagnostics &diagnostics_;
  PipelineReport report_;
  std::vector<BoundPass> passes_;
};

} // namespace gradfuse
