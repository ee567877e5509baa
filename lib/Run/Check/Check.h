#pragma once

#include "Data/Given.h"
#include "FolderContents.h"
#include "gradfuse/Driver/Options.h"

namespace gradfuse {

/// --check: compares a step of a folder with the unoptimized graph of its model.
class Checker {
public:
  /// All but `reader` must outlive this.
  Checker(const FolderReader &reader, const FolderContents &contents, const GivenTensors &given,
          const RunOptions &options);

  /// Makes one step of `subject`, whose ports are set. Returns the largest relative error, or
  /// throws a mismatch that names the first kernel that differs.
  /// `planned` is the folder's graph of the selected entry.
  double step(Executable &subject, const Graph &planned) const;

private:
  Graph unoptimizedGraph(const EntryLabel &entry) const;
  LiteralMap startOfModel(const Graph &model, const LiteralMap &startOfFolder) const;

  const FolderContents &contents_;
  const GivenTensors &given_;
  const RunOptions &options_;
  CompileOptions compiled_;
};

} // namespace gradfuse
