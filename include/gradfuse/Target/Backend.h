// A back end is all that gradfuse knows about one target under one code generator. Code outside
// lib/Backends asks its Backend, and never which target it is on.
#pragma once

#include "gradfuse/IR/OperatorCall.h"
#include "gradfuse/Target/DeviceFacts.h"
#include "gradfuse/Target/FusionRules.h"
#include "gradfuse/Target/Target.h"

#include <map>

namespace gradfuse {

class Rewriter;
struct Program;

namespace target {
class OpTable;
class TargetContext;
} // namespace target

/// A pass that a back end lists. It works on one graph; runTargetPass() takes it into the regions.
struct TargetPass {
  /// For `opt --passes`, in lower case with hyphens.
  std::string_view name;
  std::string_view summary;
  void (*run)(Graph &graph, const target::TargetContext &context);
  /// The pass does nothing below this level of -O.
  int lowestLevel = 0;

  constexpr TargetPass fromLevel(int level) const { return {name, summary, run, level}; }
};
using TargetPasses = llvm::ArrayRef<TargetPass>;

struct SourceOptions {
  /// From --name: the stem of each file and the prefix of each symbol.
  std::optional<std::string> name{};
  /// Where `name` is unset, it is made from this text.
  std::string modelName{};
  /// From --cpu: the vectors that the code uses.
  std::optional<std::string> cpu{};
  /// The most threads that write the code; zero means one for each core.
  unsigned threads = 0;
  /// Told how many bytes the code allocates besides the temps and the other tensors. May be empty.
  std::function<void(std::int64_t bytes)> onScratch{};
  /// Whether a data-parallel step will have only one rank, and so needs neither MPI nor NCCL.
  bool runsAlone = false;
};

/// What one launch of generated code does.
struct KernelWork {
  /// Products and convolutions count as their definitions do, whichever way they are computed.
  double flops = 0;
  /// How many threads can share its largest step.
  std::int64_t parts = 1;
};

enum class SourceLanguage : std::uint8_t { C, Cuda };

/// How a back end writes the training step as source code.
struct SourceWriter {
  SourceLanguage language;
  /// Refuses a value that the writer does not know, before any work is done.
  void (*checkOptions)(const SourceOptions &options);
  /// The content of each file, by its name.
  std::map<std::string, std::string> (*write)(const Program &program, const SourceOptions &options);
  /// For each launch of an entry, with an If or While before those of its blocks.
  std::vector<KernelWork> (*kernelWork)(const Program &program, std::size_t entry);
};

/// The operators of a vendor, who runs the launches that are not fused.
struct VendorLibrary {
  /// Builds the node's results from other ops.
  using Rewrite = Exprs (*)(Rewriter &rewriter, const Node &node);

  /// The operator that computes exactly what the node does, if there is one.
  std::optional<OperatorCall> (*callOf)(const Graph &graph, const Node &node);
  /// For a node without a call, a rewrite that brings it nearer to one. Null if there is none.
  Rewrite (*rewriteOf)(const Graph &graph, const Node &node);
};

struct Backend {
  TargetKind kind;
  Codegen codegen;
  DeviceFacts facts;
  bool mixedPrecisionByDefault = false;
  bool multipliesBFloat16 = true;
  /// Whether a convolution of 16-bit floats can give float32, in native code.
  bool widensConvolutions = true;
  /// Up to so many elements, a product's result takes no more time in float32 than in 16 bits.
  std::int64_t largestFreeWideResult = INT64_MAX;
  /// Whether attention reads float16 under mixed precision, as it reads bfloat16 under bf16.
  bool attendsInFloat16 = false;
  /// Whether MaxPool and its gradient read bfloat16 where that is all their input holds.
  bool poolsInBFloat16 = false;
  /// Whether formats cut axes into blocks. Weights are then stored in such formats too.
  bool hasBlockedFormats = false;

  /// The types and formats that the device's library kernels take.
  target::OpTable (*makeOpTable)(const TargetOptions &options);
  /// Whether --op-info can add rows to that table.
  bool takesOpInfo = false;
  /// Where an op that needs a kernel runs, in a word or two, for `inspect --ops`.
  std::string_view (*support)(Op op) = [](Op) { return std::string_view("kernel"); };

  /// The passes that end the simplify stage.
  TargetPasses rewritePasses{};
  TargetPasses selectPasses{};
  /// After these, each in-place write is in Graph::aliases.
  TargetPasses refPasses{};
  /// The passes that end the fuse stage. They see to the ops that fusion has left to the library.
  TargetPasses unfusedPasses{};
  /// The passes that see to the ops which `expand-for-library` has made, before they are scheduled.
  TargetPasses planPasses{};

  /// What the code generator takes in one kernel.
  FusionRules fusion;
  /// What AKG takes for this target. A fused kernel is written as AKG's JSON only within these.
  FusionRules akg;
  /// Null if gradfuse's own code runs every launch.
  const VendorLibrary *library = nullptr;
  /// Null if the output folder holds no source code.
  const SourceWriter *source = nullptr;
};

void runTargetPass(const TargetPass &pass, Graph &graph, const Backend &backend,
                   const PassContext<TargetOptions, TargetReport> &context);

/// Checks a graph after the ref stage or later: every kernel that is not fused must have a row in
/// the op table for its types and formats.
void verifyForTarget(const Graph &graph, const Backend &backend, const TargetOptions &options);

} // namespace gradfuse
