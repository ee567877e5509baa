// The times that `run --profile` leaves in a folder, for `inspect`.
#pragma once

#include "gradfuse/Program/FolderReader.h"

namespace gradfuse {

/// `seconds` has the time of each launch in one step, in the order of launchesInOrder().
void writeProfile(const std::string &folder, const KernelGraph &graph,
                  llvm::ArrayRef<double> seconds);

/// Returns nothing if the folder has no profile, or one of an earlier compilation.
std::vector<double> readProfile(const FolderReader &reader, const KernelGraph &graph);

} // namespace gradfuse
