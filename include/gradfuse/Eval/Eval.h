// The reference semantics of every op. Operands are never written to: an op that works in place
// returns its new values, and the caller stores them. A result may share an operand's buffer.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Tensor/Tensor.h"

namespace gradfuse {

/// Computes one op, with `results` as the types of its node. A composite op runs as its expansion.
///
/// Operands in a blocked layout are treated as the device treats them: padding is computed on, and
/// matrix products and convolutions sum over it. A Fused node runs its body on the device shapes.
Tensors evaluate(const Operation &operation, llvm::ArrayRef<Tensor> operands,
                 llvm::ArrayRef<Type> results);

/// Takes a tensor for each parameter, and returns one for each output.
Tensors evaluateGraph(const Graph &graph, llvm::ArrayRef<Tensor> arguments);

/// The value of each result if all operands are constants and it is worth folding, else nothing.
/// Ops with effects, regions or other than default layouts are never folded, nor are results of
/// more than `maxResultElements`. Splats stay splats, at any size and no cost.
std::optional<std::vector<Literal>> foldConstants(const Operation &operation,
                                                  llvm::ArrayRef<Literal> operands,
                                                  std::int64_t maxResultElements);

} // namespace gradfuse
