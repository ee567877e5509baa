#pragma once

#include "Executable.h"

#include "gradfuse/Program/FolderReader.h"

namespace gradfuse {

/// All that an engine needs of an output folder.
struct FolderContents {
  /// The path of kernel_graph.json, for messages.
  std::string graphPath;
  /// It has every constant that has no `fill`, checked against the tensor's dtype and logical
  /// shape.
  Program program;
  StepInterface interface;
};

FolderContents readFolder(const FolderReader &reader);

/// The entry's tensor for an output, which it must have. `index` counts the first entry's outputs.
const std::string &tensorOfOutput(const Program &program, std::size_t entry, std::size_t index);

} // namespace gradfuse
