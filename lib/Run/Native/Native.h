// The native engine: a folder as C or CUDA, built by the system's compiler and loaded.
//
// The code is generated anew from kernel_graph.json and the .info files. So the engine runs what
// the reference executor would, and never code that came with a folder.
#pragma once

#include "FolderContents.h"
#include "gradfuse/Support/Diagnostics.h"
#include "gradfuse/Target/Backend.h"

namespace gradfuse {

struct NativeOptions {
  bool profile = false;
  /// Zero leaves the number to OpenMP.
  unsigned threads = 0;
  /// Whether there are several ranks, and this one's number among those of its machine.
  bool hasRanks = false;
  int rankOnMachine = 0;
};

/// Null if the folder has no source code.
const SourceWriter *sourceWriterOf(const KernelGraph &graph);

/// Returns null, after a note that says why, if there is no compiler or no device. `contents` must
/// outlive the result.
std::unique_ptr<Executable> nativeExecutableOfFolder(const FolderContents &contents,
                                                     const NativeOptions &options,
                                                     const Diagnostics &diagnostics);

} // namespace gradfuse
