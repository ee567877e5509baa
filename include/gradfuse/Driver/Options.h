#pragma once

#include "gradfuse/Fusion/Fusion.h"
#include "gradfuse/Interchange/Onnx.h"
#include "gradfuse/Target/Target.h"
#include "gradfuse/Training/Training.h"

namespace gradfuse {

enum class DumpLevel : std::uint8_t { None, Stages, Passes };

struct Rename {
  std::string from, to;
};

/// lib/Driver/OptionTable.h ties each of these to its flag.
struct CompileOptions {
  /// Unset means the file's own, or else the default target.
  std::optional<TargetKind> target;
  /// Unset means the file's own, or else the target's default.
  std::optional<Codegen> codegen;
  /// Unset means the one that the back end prefers.
  std::optional<Precision> precision;
  /// 0 to 3.
  int level = 2;
  /// The most bytes of the arena.
  std::optional<std::int64_t> memoryBudget;
  /// The most bytes of gradients that the ranks exchange at once.
  std::optional<std::int64_t> bucketBytes;
  DumpLevel dumps = DumpLevel::Stages;
  /// For cpu: the prefix of the generated C, by default from the model's stem, and its vectors.
  std::optional<std::string> name;
  std::optional<std::string> cpu;
  std::optional<MathLibrary> library;
  /// The stem of the model's file, which the driver fills in.
  std::optional<std::string> modelName;
  bool compress = false;
  /// From --stats and --time-passes.
  bool showStats = false, showTimes = false;
  /// Where to write a rule for Make; empty for none.
  std::string depfile;
  /// Where to write the step as ONNX; empty for nowhere.
  std::string emitOnnx;
  /// Zero means one for each core. The output does not depend on it.
  unsigned threads = 0;
  /// Each value of each --dim. `import` has the first ones.
  std::map<std::string, Ints> dimLists;
  bool withEval = false;
  /// Applied on import. All other options but `import` use the new names.
  std::vector<Rename> renames;
  /// The name that a tensor had before `renames`.
  std::string originalName(std::string tensor) const;

  // The driver fills in what these repeat of the options above, and of one another.
  ImportOptions import;
  TrainingOptions training;
  TargetOptions device;
  FusionOptions fusion;
};

} // namespace gradfuse
