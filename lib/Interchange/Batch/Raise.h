#pragma once

#include "gradfuse/Interchange/Import.h"

namespace gradfuse::batching {

/// Turns a graph for one row into one that computes the same for each row of a batch.
///
/// Only BatchNorm in training mode looks across the rows. Refuses, by its node, any other op that
/// would. Outputs and the tensors named in `kept` have the rows on their batch axis, or on a new
/// first axis if they have lost that.
void raiseBatch(Graph &graph, const RaisedBatch &batch, llvm::ArrayRef<std::string> kept,
                const Diagnostics &diagnostics);

} // namespace gradfuse::batching
