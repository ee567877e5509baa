// What the algebraic rewrites share.
#pragma once

#include "gradfuse/IR/Math.h"

namespace gradfuse {

/// Returns what replaces the node's results, or nothing to keep it. `operands` are in the new
/// graph, so a rule sees what earlier rewrites made of them.
using PeepholeRule = llvm::function_ref<Exprs(
    Builder &build, const Node &node, llvm::ArrayRef<Expr> operands, llvm::ArrayRef<Type> results)>;

/// rewriteWhere() for the nodes to which algebra applies: those that are pure, have only default
/// layouts, and whose results are not written in place, since such a write must keep its buffer.
void applyPeephole(Graph &graph, PeepholeRule rule);

/// The values that are overwritten or that overwrite, and what they were converted from.
ValueTable<bool> valuesWrittenInPlace(const Graph &graph);

/// The operands of x's producer if that is `op`, else none.
Exprs operandsOf(Expr x, Op op);

/// The value of a constant whose elements are all equal.
std::optional<double> uniformValue(Expr x);

/// x itself, or what it is a Reshape of.
Expr beforeReshape(Expr x);

} // namespace gradfuse
