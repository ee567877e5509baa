// The native engine: a cpu folder as C, built by the system's compiler and loaded.
//
// The C is generated anew from kernel_graph.json and the .info files. So the engine runs what the
// reference executor would, and never code that came with a folder.
#pragma once

#include "FolderContents.h"
#include "gradfuse/Support/Diagnostics.h"

namespace gradfuse {

struct NativeOptions {
  bool profile = false;
  /// Zero leaves the number to OpenMP.
  unsigned threads = 0;
};

/// Returns null, after a note that says why, if there is no C compiler. `contents` must outlive the
/// result.
std::unique_ptr<Executable> nativeExecutableOfFolder(const FolderContents &contents,
                                                     const NativeOptions &options,
                                                     const Diagnostics &diagnostics);

} // namespace gradfuse
