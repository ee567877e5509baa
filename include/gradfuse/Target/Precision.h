// Makes a kernel compute in other types than its logical ones, by casting around it.
#pragma once

#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/Passes.h"

namespace gradfuse::target {

/// A type for each slot of a kernel: its operands, then its results.
using DTypes = llvm::SmallVector<DType, 4>;

/// Which values may be held in the next narrower type. An int64 value may if it is known to fit in
/// int32. A float32 value may unless it carries a constant beyond float16, such as a mask of -1e9.
ValueTable<bool> findReducibleValues(const Graph &graph);

/// Whether the node is a float32 product or convolution that mixed precision may give float16.
bool canReadHalves(const Graph &graph, const Node &node, const ValueTable<bool> &reducible);

/// The node's operation, with the attribute that names its result's type brought in line.
Operation withResultDType(const Node &node, const DTypes &dtypes);
/// Builds the node in those types, reports that, and returns its results in their logical types.
/// `given` are values of the new graph to take for the first operands.
Exprs rebuildInDTypes(const Graph &graph, const Node &node, const DTypes &dtypes,
                      Rewriter &rewriter, Converter &converter, const TargetContext &context,
                      ValuesRef given = {});
void reportPrecision(const Node &node, std::string choice, const TargetContext &context);

} // namespace gradfuse::target
