#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse {

/// Where the operands of Attention begin, among those of Attention or AttentionGrad.
inline std::size_t positionOfQueries(Op op, const Attrs &attrs) {
  return op == Op::Attention ? 0 : attrs.get(attr::keepsSums) ? 3 : 1;
}

/// Spells out the gradients of Attention's queries, keys, values and scores, from the operands of
/// AttentionGrad.
Exprs attentionGradients(const Attrs &attrs, llvm::ArrayRef<Expr> operands);

} // namespace gradfuse
