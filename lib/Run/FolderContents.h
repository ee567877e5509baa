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

} // namespace gradfuse
