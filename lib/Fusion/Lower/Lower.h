// Lowers one node to primitives on device shapes.
#pragma once

#include "Policy/Policy.h"

#include "gradfuse/IR/Builder.h"

namespace gradfuse::fusion {

struct LoweredNode {
  /// If set, the node stays a library kernel.
  Refusal refusal{};
  /// Its parameters and outputs are the node's operands and results, as device shapes. Each output
  /// is, or is a view of, a value of its own, for which a TensorMove may stand. It writes nothing
  /// in place, and its constants are of any size.
  Graph body{};
  /// Whether the body computes with one op at most.
  bool isSingleOp = false;
};

LoweredNode lowerNode(const Graph &graph, const Node &node, const FusionRules &rules);

/// Whether a Fused node's results are all that it writes, each with a plain store.
bool writesOnlyResults(const Node &fused);

/// Whether a Select's operands have the shape of its result. One of x and y may be a number.
bool selectsWithoutBroadcast(const Graph &body, const Node &select);
/// Whether a OneHot's `on` and `off` are constants.
bool hasConstantLevels(const Graph &graph, const Node &oneHot);

/// Whether the op works on FRACTAL_NZ itself, and so needs the labels of its lowered types.
bool keepsItsLayout(Op op);
/// Whether the buffer is the row-major array of the type's own shape.
bool isPlain(const Type &type);
/// The device shape, with the format as a label.
Type loweredType(const Type &type);

/// The same elements under another shape and label; `value` itself if it has them.
Expr viewAs(Expr value, const Type &type);
Expr broadcastAs(Expr value, const Type &type);

/// Builds a primitive whose result has that label, unless it has rank 0. A reduction leaves out
/// axes of size 1, and a sum of 16-bit floats is computed in float32.
Expr createPrimitive(Builder &build, Operation operation, ValuesRef operands, Layout label);

/// Builds `logical`, a graph of primitives on plain types, over the device shapes of `operands`,
/// some of which or of `results` are not plain. Nothing if that cannot be done exactly.
std::optional<Exprs> lowerBlocked(Builder &build, const Graph &logical,
                                  llvm::ArrayRef<Expr> parameters, llvm::ArrayRef<Type> operands,
                                  llvm::ArrayRef<Type> results);

} // namespace gradfuse::fusion
