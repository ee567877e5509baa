// A graph that is being built: the top-level one, an arm of a branch that depends on data, or the
// forward op from which a gradient op is derived.
//
// IR values are pure, so each write gives a variable a new version. Writes are numbered in time,
// and the monad of a Load says which version it reads.
#pragma once

#include "Common/ConstantFolder.h"
#include "MindIR/Value.h"

#include <llvm/ADT/MapVector.h>

namespace gradfuse::mindir {

class Block {
public:
  /// All but the top-level one have an outer block.
  explicit Block(Block *outer = nullptr);

  Graph &graph() { return graph_; }
  Builder &builder() { return builder_; }
  importing::ConstantFolder &folder() { return folder_; }
  int depth() const { return outer_ ? outer_->depth() + 1 : 0; }

  /// A tensor or number, as a value of this graph. A variable gives its latest version.
  Expr tensorOf(const Value &value);
  /// A new parameter, for a value of the outer block.
  Expr pass(Expr outside);
  /// The values of the outer block that this graph's parameters stand for.
  ValuesRef captured() const { return captured_; }
  /// Replaces a tensor that is computed from constants by its literal.
  Value folded(const Value &value);

  /// A monad that comes after every write so far.
  Monad now() const { return {clock_}; }
  /// The time of a new write.
  std::int64_t tick() { return ++clock_; }
  /// The version that stood at that time. It may belong to an outer block.
  Expr read(Variable variable, Monad when) const;
  /// What an op that works in place gets for the variable: its latest version, or in an arm, which
  /// must leave its operands as they are, a copy.
  Expr overwritable(Variable variable);
  /// Makes the result of such an op the latest version.
  void record(Variable variable, Expr version);
  /// Stores a value of the variable's type in it, and returns the new version.
  Expr write(Variable variable, Expr value);
  /// In the order of their first writes.
  std::vector<Variable> written() const;

private:
  struct Version {
    std::int64_t time;
    Expr value;
  };
  struct History {
    Variable variable;
    std::vector<Version> versions;
  };

  Expr capture(Expr value);

  Block *outer_;
  Graph graph_;
  Builder builder_{graph_};
  importing::ConstantFolder folder_;
  Values captured_;
  /// By the index of a value of the outer block.
  llvm::DenseMap<std::uint32_t, Expr> parameters_;
  /// By the index of the variable's parameter.
  llvm::MapVector<std::uint32_t, History> histories_;
  std::int64_t clock_;
};

} // namespace gradfuse::mindir
