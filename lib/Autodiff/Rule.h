// Gradient rules. A rule builds the gradients of one op's operands from those of its results, in a
// small graph of its own, whose nodes have no types until something asks for them.
#pragma once

#include "gradfuse/IR/Math.h"

#include <functional>

namespace gradfuse::autodiff {

class Differentiator;

/// The forward values that a rule declares it does not read. The backward pass gets no edge from
/// them, so they are freed after their last forward use. Their types can still be asked for.
namespace unread {
inline constexpr unsigned none = 0;
/// x4 stands for the later operands too.
inline constexpr unsigned x0 = 1, x1 = 2, x2 = 4, x3 = 8, x4 = 16;
inline constexpr unsigned operands = x0 | x1 | x2 | x3 | x4;
inline constexpr unsigned results = 32;
inline constexpr unsigned all = operands | results;
} // namespace unread

using Flags = llvm::SmallVector<bool, 8>;

/// A use of a rule: all that its expansion depends on, unless it reads an operand's value.
struct RuleSite {
  Operation operation;
  Types operands, results;
  /// For each operand, whether it depends on a variable.
  Flags needsGrad;
  /// For each result, whether its gradient may be other than zero.
  Flags hasGrad;
  /// The text of a user's rule. Equal rules need not share a region, as they do not in a dump.
  std::string customRule{};
};

/// What a rule sees. It adds a parameter to the builder's graph for each operand, then for each
/// result, then for each result's gradient.
class RuleContext {
public:
  RuleContext(Builder &builder, const RuleSite &site, unsigned unreadValues,
              llvm::ArrayRef<const Literal *> constants, Differentiator &sweeper);

  Builder &build;
  /// Lets a rule differentiate a whole graph, such as a block of If or a composite op's expansion.
  Differentiator &differentiator;

  const Operation &operation() const { return site_.operation; }
  const Attrs &attrs() const { return site_.operation.attrs; }
  std::size_t operandCount() const { return site_.operands.size(); }
  std::size_t resultCount() const { return site_.results.size(); }
  const Type &type(std::size_t operand = 0) const { return site_.operands[operand]; }
  const Shape &shape(std::size_t operand = 0) const { return type(operand).shape; }
  llvm::ArrayRef<Type> types() const { return site_.operands; }

  Expr x(std::size_t operand = 0) const;
  Expr y(std::size_t result = 0) const;
  /// Zeros for a result that has no gradient.
  Expr dy(std::size_t result = 0) const;
  bool hasGrad(std::size_t result) const { return site_.hasGrad[result]; }
  bool needsGrad(std::size_t operand) const { return site_.needsGrad[operand]; }
  /// Zeros of an operand's type.
  Expr zeros(std::size_t operand = 0) const;

  /// The operand's value if it is a constant. Asking keeps the expansion out of the cache.
  const Literal *constant(std::size_t operand);
  bool hasAskedForValue() const { return hasAskedForValue_; }

private:
  const RuleSite &site_;
  unsigned unread_;
  llvm::ArrayRef<const Literal *> constants_;
  Exprs parameters_;
  bool hasAskedForValue_ = false;
};

/// Gives a gradient for each operand, where a null Expr stands for zeros. A gradient may have the
/// shape that its operand was broadcast to, and any float type: the caller sums and casts it.
/// Gradients that are not needed are dropped without being inferred, so a rule asks needsGrad only
/// where the answer changes what it builds.
using RuleBody = std::function<Exprs(RuleContext &)>;

struct Rule {
  Op op;
  unsigned unread;
  /// Empty for an op whose gradient is zero wherever it exists.
  RuleBody body;
};
using Rules = std::vector<Rule>;

/// The gradient of an operand that gets none.
inline const Expr noGrad;

/// The op's rule, or null if it has none yet.
const Rule *findRule(Op op);

Rules elementwiseRules();
Rules reductionRules();
Rules movementRules();
Rules indexingRules();
Rules contractionRules();
Rules networkRules();
Rules controlRules();

/// The rule of a composite op that has no better one: differentiates its expansion.
Exprs throughExpansion(RuleContext &c);

/// `shape` with ones at `axes`.
Shape keptShape(IntsRef shape, IntsRef axes);
/// How many elements a reduction over `axes` combines.
std::int64_t reducedCount(IntsRef shape, IntsRef axes);

} // namespace gradfuse::autodiff
