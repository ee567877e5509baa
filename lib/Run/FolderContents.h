#pragma once

#include "Executable.h"

#include "gradfuse/Program/Program.h"

namespace gradfuse {

/// All that an engine needs of an output folder.
struct FolderContents {
  /// Of kernel_graph.json, for messages.
  std::string graphPath;
  /// `constants` has each constant that has no `fill`, in its tensor's dtype and logical shape, and
  /// the defaults of inputs.
  Program program;
  StepInterface interface;
};

FolderContents readFolder(const std::string &folder);

/// Sees the outputs of each kernel right after it ran, but not those of the kernels in its blocks.
using KernelObserver = std::function<void(const KernelEntry &kernel, const Tensors &outputs)>;

/// The reference executor. `contents` must outlive it.
std::unique_ptr<Executable> executableOfFolder(const FolderContents &contents,
                                               KernelObserver observer = {});

} // namespace gradfuse
