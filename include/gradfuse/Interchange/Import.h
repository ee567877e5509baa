// What the readers of models have in common.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/Diagnostics.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse {

struct ImportOptions {
  /// By input name, and by the name of a dim.
  std::map<std::string, Shape> inputShapes;
  std::map<std::string, std::int64_t> dims;
  /// When a model is run directly: the tensors that it will get. They bind open dims, and an input
  /// whose value decides a shape is read from here (it stays a parameter of the graph).
  LiteralMap givenInputs;
  /// Globs from --wrt: an initializer that matches stays a weight, though it looks like a constant.
  std::vector<std::string> weightGlobs;
  /// Inner tensors that later stages refer to by name. Each must survive, under that name.
  std::vector<std::string> keepTensors;
  /// Whether gradients will be taken. If not, it does no harm that the file has lost what is
  /// trained.
  bool trains = true;
  /// Told how many stored float tensors became constants. May be empty.
  std::function<void(std::int64_t count)> onConstants;
  /// Told the path of each file of external data that is read. May be empty.
  std::function<void(const std::string &path)> onExternalFile;
};

struct SupportedOp {
  std::string name;
  /// The IR op that does its main work.
  Op op;
};

} // namespace gradfuse
