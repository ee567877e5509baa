#pragma once

#include "Data/Given.h"
#include "FolderContents.h"
#include "gradfuse/Driver/Options.h"

namespace gradfuse {

/// --check: compares a step of a folder with the unoptimized graph of its model. Under
/// --check-gradients alone, the folder's dump of the import stands in for the model.
class Checker {
public:
  /// All but `reader` must outlive this.
  Checker(const FolderReader &reader, const FolderContents &contents, const GivenTensors &given,
          const RunOptions &options);

  /// Makes one step of `subject`, whose ports are set. Returns the largest relative error, or
  /// throws a mismatch that names the first kernel that differs.
  /// `planned` is the folder's graph of the selected entry.
  double step(Executable &subject, const Graph &planned) const;

  /// The model of an entry as it is imported, and the options that the entry was compiled with.
  std::pair<Graph, CompileOptions> importedGraph(std::size_t entry) const;

private:
  Graph unoptimizedGraph(std::size_t entry) const;
  LiteralMap startOfModel(const Graph &model, const LiteralMap &startOfFolder) const;

  const FolderContents &contents_;
  const GivenTensors &given_;
  const RunOptions &options_;
  CompileOptions compiled_;
  /// The model's path, and the dump of each entry if there is no model.
  std::string model_;
  std::vector<Bytes> dumps_;
};

} // namespace gradfuse
