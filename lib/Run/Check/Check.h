#pragma once

#include "Data/Given.h"
#include "FolderContents.h"

namespace gradfuse {

/// --check: makes one step of `subject`, whose ports are set, and compares it with the unoptimized
/// graph of the model. Returns the largest relative error, or throws a mismatch that names the
/// first kernel that differs.
double checkedStep(Executable &subject, const FolderContents &contents, const GivenTensors &given,
                   const RunOptions &options);

} // namespace gradfuse
