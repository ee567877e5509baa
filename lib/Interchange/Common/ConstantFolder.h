// Works out, while a graph is being built, which of its values are known at compile time.
#pragma once

#include "gradfuse/Eval/FoldBudget.h"
#include "gradfuse/IR/Builder.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Tensor/Safetensors.h"

#include <llvm/ADT/DenseMap.h>

namespace gradfuse::importing {

/// The least that a value can be computed from. Each includes those before it.
enum class Source : std::uint8_t {
  Constants,
  /// Inputs of a model that is run directly, whose values are at hand.
  GivenInputs,
  /// Weights small enough to be a list of settings, such as the scales of a Resize.
  SmallWeights,
  Data,
};

class ConstantFolder {
public:
  /// The folder of a region shares the limit on folding with `outer`.
  explicit ConstantFolder(Builder &builder, const ConstantFolder *outer = nullptr)
      : builder_(builder), account_(outer ? outer->account_ : std::make_shared<Account>()) {}

  Builder &builder() const { return builder_; }

  /// A Constant that the model's file holds. Any other counts toward the limit on folding.
  Expr stored(Literal value);
  /// Says what a parameter holds. Any other parameter is Data.
  void assume(ValueId parameter, Literal value, Source source);
  /// The same for an input of a model that is run directly, if `given` has its one value.
  void assumeIfGiven(Expr input, const LiteralMap &given);

  /// A Constant if the value is small and computed from constants, else the value itself.
  Expr fold(Expr value);
  /// Nothing if the value needs more than `allowed`, or is too large to compute.
  std::optional<Literal> evaluate(ValueId value, Source allowed);
  /// Whether evaluate() can fail only for the size of the work.
  bool followsFrom(ValueId value, Source allowed);
  /// The name of an input or weight that keeps the value from being known; may be empty.
  std::string culprit(ValueId value);

  /// The small weights that evaluate() has read, which therefore must not change.
  const std::vector<std::string> &weightsRead() const { return weightsRead_; }

private:
  struct Account {
    /// For tables, and for values that must be known.
    FoldBudget needed;
    /// For values that are folded in passing, and may as well stay nodes.
    FoldBudget optional{limits::foldingCost / 4};
    /// The large constants that were met, by the address of their bytes, which they keep in use.
    llvm::DenseMap<const char *, Literal> constants;
  };

  /// Whether the constant is large, and was not met before.
  bool meet(const Literal &constant);
  void payFor(const Literal &table);
  void catchUp();
  const Literal *find(ValueId value) const;
  bool compute(const Node &node, FoldBudget &budget, std::int64_t maxResultElements);

  Builder &builder_;
  std::shared_ptr<Account> account_;
  /// By value, for the nodes before `nextNode_`.
  std::vector<Source> sources_;
  std::size_t nextNode_ = 0;
  llvm::DenseMap<std::uint32_t, Literal> known_;
  std::vector<std::string> weightsRead_;
};

} // namespace gradfuse::importing
