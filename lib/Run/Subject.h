#pragma once

#include "Check/Check.h"
#include "Data/ModelSaver.h"
#include "Ranks/Ranks.h"

namespace gradfuse {

/// What a run executes: a compiled folder, or a graph that is evaluated as it is. All that the run
/// needs of a folder is read at once, so that a compilation beside the run cannot mix two outputs.
class Subject {
public:
  Subject(const RunOptions &options, const GivenTensors &given, Ranks &ranks,
          const Diagnostics &diagnostics);

  const StepInterface &interface() const { return folder_ ? folder_->interface : *evaluator_; }
  bool isDataParallel() const {
    return folder_ && gradfuse::isDataParallel(folder_->program.graph());
  }
  /// Makes this rank the default of the input that tells a step its rank.
  void setRankInput();
  /// The files of a model that were read.
  const std::vector<std::string> &paths() const { return paths_; }
  /// Set if the options ask for them.
  const std::optional<ModelSaver> &modelSaver() const { return modelSaver_; }
  const std::optional<Checker> &checker() const { return checker_; }

  /// --check-gradients, at the values of the executable's ports. Returns how many nodes agree.
  std::int64_t checkGradients(const Executable &executable) const;

  /// Makes the executable, which for the native engine means building C. From then on, the
  /// interface has no first values of weights. All ranks must call this.
  std::pair<Engine, std::unique_ptr<Executable>> start();

  /// The graph of an entry that trains or is checked, and the launches that stand for its nodes in
  /// a folder.
  Graph graph(std::size_t entry) const;
  llvm::ArrayRef<KernelEntry> kernels(std::size_t entry) const;
  /// Only a folder has one.
  const FolderContents &folder() const { return *folder_; }

private:
  void importFile(const GivenTensors &given);
  void readFolderAndGraphs(const FolderReader &reader, const GivenTensors &given);
  std::pair<Engine, std::unique_ptr<Executable>> makeExecutable(unsigned threads);

  const RunOptions &options_;
  Ranks &ranks_;
  const Diagnostics &diagnostics_;
  std::vector<std::string> paths_;
  std::optional<FolderContents> folder_;
  /// The text of each such graph, by its entry.
  std::map<std::size_t, Bytes> plannedTexts_;
  std::optional<ModelSaver> modelSaver_;
  std::optional<Checker> checker_;
  /// Only --check-gradients needs the model as it was imported.
  Graph imported_, graph_;
  std::unique_ptr<Executable> evaluator_;
};

} // namespace gradfuse
