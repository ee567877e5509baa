// What a code generator lets share a kernel. Fusion decides what pays, within these rules.
#pragma once

#include "gradfuse/IR/Builder.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

/// An op that is fused by default from another `fusion_ops_level` on than Fusion would choose.
struct OpListing {
  Op op;
  int level;
};

/// What a code generator may mind about one loop nest. Reshapes and copies are not counted.
struct KernelTraits {
  int elementwise = 0;
  int reductions = 0;
  int transposes = 0;
  int transData = 0;
  /// Ops that pick or place elements by a rule of their own, such as Gather, Pad and StridedSlice.
  int fetches = 0;
  int products = 0;
  /// The operands of a product differ in rank, or it transposes its first.
  bool multipliesUnlikeRanks = false, transposesFirstFactor = false;

  /// The kernel writes to one of its inputs.
  bool overwrites = false;
  /// A result reads the old value of a tensor that the kernel overwrites, and nothing makes it come
  /// before the write.
  bool readsOverwritten = false;
  /// How many results that come from no reduction have the nest's size, and how many are smaller.
  int wholeResults = 0, smallerResults = 0;
  /// How many results of the nest's size the kernel does not read again.
  int finalResults = 0;
  /// Some results share no computed value with the others.
  bool disconnected = false;

  /// The first reduction.
  struct Rows {
    /// It gives so many rows, each from so many elements.
    std::int64_t count = 0, length = 0;
    /// So many rows lie side by side in memory, which is 1 if the last axis is reduced.
    std::int64_t adjacent = 0;
    /// How many axes longer than 1 count the rows, and how many run along a row.
    int keptAxes = 0, reducedAxes = 0;
    /// Each row is one piece of memory.
    bool areContiguous = false;
  } rows{};
  /// The reductions differ in their shapes or axes, or one runs over less than the whole nest.
  bool reducesDifferently = false;
  /// Something is computed from a reduction's result.
  bool usesReduction = false;
  /// A reduction's result is broadcast again.
  bool stitched = false;

  /// A value is read under another shape than it was computed in, or an input under two shapes.
  /// Axes of size 1 make no difference to `reshapes`, and are all the difference to `squeezes`.
  bool reshapes = false, squeezes = false;
  /// An input is read at several positions in one iteration.
  bool scatters = false;
  /// A value of more than one element is broadcast.
  bool broadcasts = false;
  /// A single element that has two or more axes is broadcast.
  bool broadcastsDeepScalar = false;
  /// An op that picks or places elements takes its data or its indices as a number.
  bool fetchesNumber = false;
  bool computesBool = false;

  /// The primitives, each with the one that makes its first operand; Constant if none does.
  llvm::SmallVector<std::pair<Op, Op>, 16> chain{};

  bool holds(Op op) const {
    return llvm::any_of(chain, [&](const auto &link) { return link.first == op; });
  }
  /// Whether an `op` takes its first operand straight from one of `makers`.
  bool feeds(llvm::ArrayRef<Op> makers, Op op) const {
    return llvm::any_of(chain, [&](const auto &link) {
      return link.first == op && llvm::is_contained(makers, link.second);
    });
  }
};

/// Why a code generator should not get a kernel.
struct Objection {
  enum class Severity : std::uint8_t {
    None,
    Unreliable, ///< Some kernels of this kind fail. gradfuse makes none, but keeps a given one.
    Refused,    ///< The generator refuses or miscompiles this kind.
    Misread,    ///< The kernel means something else to the generator than its ops say.
  };
  Severity severity = Severity::None;
  const char *reason = "";

  explicit operator bool() const { return severity != Severity::None; }
  static Objection unreliable(const char *reason) { return {Severity::Unreliable, reason}; }
  static Objection refused(const char *reason) { return {Severity::Refused, reason}; }
  static Objection misread(const char *reason) { return {Severity::Misread, reason}; }
};

inline Objection graverOf(const Objection &a, const Objection &b) {
  return b.severity > a.severity ? b : a;
}

struct FusionRules {
  /// Whether a kernel may hold the primitive, on operands of these lowered types.
  bool (*hasPrimitive)(const Operation &operation, llvm::ArrayRef<Type> operands);
  /// Builds an elementwise primitive that the generator lacks from others, or returns nothing.
  Expr (*expandPrimitive)(const Operation &operation, llvm::ArrayRef<Expr> operands) = nullptr;
  /// The gravest objection to a loop nest of known primitives. Null if any nest will do.
  Objection (*objectionTo)(const KernelTraits &kernel) = nullptr;
  llvm::ArrayRef<OpListing> listings{};
  /// Whether all cores can add into the result of such a sum. Null if they never can.
  bool (*addsAtomically)(const Type &operand, IntsRef axes) = nullptr;
  /// Whether one launch can run several independent kernels side by side.
  bool hasParallelFusion = false;
  /// Whether products and convolutions take prologues and epilogues.
  bool joinsProducts = false;
};

/// The rules of gradfuse's own generator, which takes every loop nest without a matrix product.
FusionRules nativeRules();

} // namespace gradfuse
