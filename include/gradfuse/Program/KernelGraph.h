// The content of kernel_graph.json, which docs/output-folder.md describes.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/IR/OperatorCall.h"
#include "gradfuse/Support/TextStream.h"

#include <map>

namespace gradfuse {

/// The newest version. A folder has the oldest one whose readers can run it.
inline constexpr int kernelGraphVersion = 2;

/// The files of an output folder.
namespace folder {
inline constexpr std::string_view kernelGraph = "kernel_graph.json";
inline constexpr std::string_view plannedGraph = "kernel_graph.ir";
inline constexpr std::string_view weights = "weights.safetensors";
inline constexpr std::string_view constants = "constants.safetensors";
inline constexpr std::string_view report = "report.json";
inline constexpr std::string_view source = "source.onnx";
inline constexpr std::string_view lossGraph = "loss_graph.ir";
/// Written by `run --profile`.
inline constexpr std::string_view profile = "kernel_profile.json";
/// The name of an entry's own file: in the folder for the first entry, else under entries/INDEX.
std::string ofEntry(std::size_t index, std::string_view name);
} // namespace folder

enum class TensorRole : std::uint8_t { Input, Weight, State, Constant, Temp, Output };
std::string_view roleName(TensorRole role);

/// A tensor's buffer is that of `viewOf` if it has one, else that of its origin if it is the output
/// of a ref pair, else at `offset` in the arena (temps), else its own (all other roles).
struct TensorEntry {
  std::string name;
  Type type;
  TensorRole role = TensorRole::Temp;
  std::optional<std::int64_t> offset{};
  std::optional<std::string> viewOf{};
  /// The content of a constant, or of an input, weight or state that is not given, if all its
  /// elements are equal. Other constants and defaults of inputs are in the folder's constants file.
  std::optional<Literal> fill{};
  /// For an input of class labels, the number of classes. `run` checks the labels against it.
  std::optional<std::int64_t> classes{};
  std::vector<OtherName> otherNames{};
  /// As Parameter::isShifted.
  bool isShifted = false;
};

/// Whether the tensor is an input, a weight or state, with a buffer of its own.
inline bool isParameter(const TensorEntry &tensor) {
  return !tensor.viewOf && (tensor.role == TensorRole::Input || tensor.role == TensorRole::Weight ||
                            tensor.role == TensorRole::State);
}

struct KernelEntry;

/// A region of an If or While. Its parameters are tensors of their own: the executor copies the
/// operands in, and the results out to the kernel's outputs (or, in a While, to the parameters).
struct BlockEntry {
  std::vector<std::string> parameters, results;
  std::vector<KernelEntry> kernels;
};

struct KernelEntry {
  std::string name;
  Op op = Op::Fused;
  Attrs attrs;
  std::vector<std::string> inputs, outputs;
  /// A fused kernel's file, relative to the folder.
  std::string bodyFile;
  std::vector<BlockEntry> blocks;
  /// The vendor's operator for a launch that is not fused. It is written, but never read back.
  std::shared_ptr<const OperatorCall> call;
  /// The model's nodes that the kernel came from.
  std::vector<std::string> sources;
  /// Whether it is part of the gradient of the first of those nodes.
  bool isBackward = false;
  /// The composite ops and products that a fused kernel computes, separated by spaces.
  std::string ops;
  /// The bytes that the launch reads and writes; zero for If and While.
  std::int64_t bytesMoved = 0;

  /// The folder calls a fused kernel Native if its body is text IR, and not for AKG.
  std::string_view opName() const;
};

/// Whether the file holds a body as text IR. Any other holds AKG's JSON.
inline bool isNativeBody(std::string_view bodyFile) { return bodyFile.ends_with(".ir"); }

struct RefPair {
  std::string output, origin;
};

/// What `run` writes. An output's tensor has its name, unless that is also an input's.
struct OutputEntry {
  std::string name, tensor;
};

struct KernelGraph {
  TargetKind target = defaultTarget;
  /// Unset in a folder of a gradfuse that did not yet hold its kernels to AKG's rules.
  std::optional<Codegen> codegen;
  MathLibrary library = MathLibrary::Builtin;
  /// Whether generated code may assume that a weight changes only by the step, a load or a bind.
  bool packsFrozenWeights = false;
  /// A tensor comes after the one whose buffer it shares.
  std::vector<TensorEntry> tensors;
  /// The launches, in execution order.
  std::vector<KernelEntry> kernels;
  std::vector<RefPair> refPairs;
  std::vector<OutputEntry> outputs;
  std::int64_t arenaBytes = 0;
  /// Whether a BatchNorm normalizes with the statistics of the batch.
  bool usesBatchStatistics = false;
};

/// What tells an entry from the others.
struct EntryLabel {
  /// Whether it neither trains nor gives gradients.
  bool evaluates = false;
  std::map<std::string, std::int64_t> dims{};

  /// Such as "train,batch=8".
  std::string name() const;
};

inline constexpr std::size_t mostEntries = 256;

/// The first graph of several entries lists them all.
void writeKernelGraph(const KernelGraph &graph, TextSink sink,
                      llvm::ArrayRef<EntryLabel> entries = {});
std::string writeKernelGraph(const KernelGraph &graph);
/// Checks the version, that every name is defined once, and that temps lie inside the arena.
KernelGraph readKernelGraph(std::string_view json, std::vector<EntryLabel> *entries = nullptr);

} // namespace gradfuse
