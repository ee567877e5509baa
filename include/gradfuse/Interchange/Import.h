// What the readers of models have in common.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/Diagnostics.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse {

/// What --bind makes an input. Its type need not be the input's.
struct BoundValue {
  Literal value;
  /// As the flag spells it.
  std::string text;

  bool isFromFile() const { return text.ends_with(".npy"); }
};
using BoundValues = std::map<std::string, BoundValue>;

/// Reads a number, true or false, a list such as 1,2 or [[1,2],[3,4]], or a .npy file.
BoundValue readBoundValue(const std::string &text);

/// The file of --grad-rules.
struct GradientRuleFile {
  /// An ONNX model with nothing but the file's functions.
  Bytes functions;
  /// Empty if the functions come from a compiled folder.
  std::string path;
};

GradientRuleFile readGradientRuleFile(const std::string &path);

/// A batch that the file fixes at 1, and --input-shape makes larger.
struct RaisedBatch {
  std::int64_t rows = 1;
  /// By input, the axis of the batch. All rows share the other inputs.
  std::map<std::string, std::int64_t> axes;
  /// Ends the note to the user with what was assumed of the inputs that no flag names.
  std::string remark;
};

struct ImportOptions {
  /// By input name, and by the name of a dim.
  std::map<std::string, Shape> inputShapes;
  std::map<std::string, std::int64_t> dims;
  BoundValues values;
  /// The flags that give those three, each as one word for a shell.
  std::vector<std::string> inputFlags() const;
  std::optional<GradientRuleFile> gradientRules;
  /// When a model is run directly: the tensors that it will get. They bind open dims, and an input
  /// whose value decides a shape is read from here (it stays a parameter of the graph).
  LiteralMap givenInputs;
  /// Globs from --wrt: an initializer that matches stays a weight, though it looks like a constant.
  std::vector<std::string> weightGlobs;
  /// Inner tensors that later stages refer to by name. Each must survive, under that name.
  std::vector<std::string> keepTensors;
  /// If set, the step needs no output but this tensor, or the first output if the name is empty.
  std::optional<std::string> lastTensor;
  /// Whether loadModel makes one graph of an envelope of kernels.
  bool joinsKernels = false;
  /// Whether gradients will be taken. If not, it does no harm that the file has lost what is
  /// trained.
  bool trains = true;
  /// Told how many stored float tensors became constants. May be empty.
  std::function<void(std::int64_t count)> onConstants;
  /// Told the path of each file of external data that is read. May be empty.
  std::function<void(const std::string &path)> onExternalFile;
  /// Set by loadModel. The reader then imports one row, and tells this how to raise the batch.
  std::function<void(const RaisedBatch &batch)> onRaisedBatch;
  /// Whether that goes for a batch that the file declares open, too.
  bool raisesOpenBatch = false;
};

/// These spell a flag as one word for a shell.
std::string inputShapeFlag(std::string_view name, IntsRef shape);
std::string dimFlag(std::string_view name, std::int64_t size);

struct SupportedOp {
  std::string name;
  /// The IR op that does its main work.
  Op op;
};

} // namespace gradfuse
