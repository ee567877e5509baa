// The passes of native code for a GPU. Each spares a pass over memory that a library call would
// otherwise need, since such a call fuses with nothing.
#pragma once

#include "gradfuse/Target/Passes.h"

namespace gradfuse::cuda {

/// Gives each product its bias, unless the sum goes straight into a residual connection. The kernel
/// of that adds the bias at no cost, and without rounding it.
void foldBiases(Graph &graph, const target::TargetContext &context);

/// Gives a large product whose result goes to a cross-entropy more classes, up to a number that the
/// tensor cores take. The new classes have a bias of minus infinity, and so no weight.
///
/// Preserves: results, but for the order of sums. Acts only under --precision=bf16.
void padClasses(Graph &graph, const target::TargetContext &context);

/// Moves a Cast from a 16-bit float past the ops that only move or pick elements.
///
/// Preserves: results, bit for bit.
void sinkCasts(Graph &graph, const target::TargetContext &context);

/// Makes a kernel of each attention together with the transposes and slices around it, which become
/// its strides. The backward pass gets the forward pass's result and sums.
void wrapAttention(Graph &graph, const target::TargetContext &context);

} // namespace gradfuse::cuda
