// `run` takes AKG's kernels as strictly as AKG does, so that a run shows what AKG would do wrong.
#pragma once

#include "gradfuse/Program/Program.h"
#include "gradfuse/Support/Diagnostics.h"

namespace gradfuse {

/// Refuses a folder with a .info file that AKG would refuse or miscompile. A folder from before
/// gradfuse knew AKG's rules runs as it always has, with a warning.
void reviewAkgKernels(const Program &program, const Diagnostics &diagnostics);

/// For the graph of a .info file. Refuses a kernel to which AKG gives another meaning than its ops
/// say, and warns of one that AKG cannot build.
void reviewAkgKernels(const Graph &graph, const Diagnostics &diagnostics);

} // namespace gradfuse
