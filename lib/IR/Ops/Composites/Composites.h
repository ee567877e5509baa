// What the composite ops share. An expansion keeps to AKG's primitives where it can, computes
// 16-bit data in float32, and keeps reduced dims until the end, so that it can become one kernel.
#pragma once

#include "../Families.h"
#include "gradfuse/IR/Math.h"

namespace gradfuse::composite {

using ExprsRef = llvm::ArrayRef<Expr>;

/// Takes the gradient of a normalized row back to the row, but for the division by its deviation.
Expr throughNormalization(Expr gradient, Expr normalized, IntsRef row);

OpRows activationOps();
OpRows attentionOps();
OpRows normalizationOps();
OpRows lossOps();
OpRows optimizerOps();
OpRows randomOps();

/// Stores `value` in the buffer of `target`, which has as many elements.
Expr assign(Expr target, Expr value);

/// How many elements a reduction over `axes` combines.
double countOver(IntsRef shape, IntsRef axes);
/// These keep the reduced dims.
inline Expr sumOver(Expr x, IntsRef axes) { return reduceSum(x, axes, true); }
inline Expr meanOver(Expr x, IntsRef axes) { return sumOver(x, axes) / countOver(x.shape(), axes); }

/// Every axis but 1.
Ints nonChannelAxes(std::int64_t rank);
/// The [C] vector `values`, shaped to broadcast along axis 1 of `x`.
Expr alongChannels(Expr values, Expr x);
/// The size of axis 1, which must exist.
std::int64_t channelCount(const Type &type);

Expr sigmoid(Expr x);
Expr softplus(Expr x);
Expr softmax(Expr x, std::int64_t axis);
Expr logSoftmax(Expr x, std::int64_t axis);

void requireFloats(TypesRef operands);

} // namespace gradfuse::composite
