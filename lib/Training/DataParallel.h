// --data-parallel. Each rank computes a part of the batch. It weighs its gradients from the start
// of the sweep, so that their plain sum over the ranks is the gradient of the whole batch.
#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse::training {

/// The loss of the whole batch, of which each rank has a part.
struct JointLoss {
  /// `ownTerms` is what this rank weighs in a mean. If it is null, the ranks' losses are summed.
  JointLoss(Expr ownLoss, Expr ownTerms);

  Expr value;
  /// For a mean: the terms of all ranks, and the fraction of them that this rank has.
  Expr terms, share;
};

Expr countRanks(Builder &build);

/// The sum of a weight's gradients over the ranks, in float32 at least. Unless `isDue` is null, the
/// ranks exchange nothing where it is false.
Expr sumGradientOverRanks(Expr weight, Expr gradient, Expr isDue = {});

/// Gives all ranks the buffers that the forward pass has updated on rank 0, such as BatchNorm's
/// running statistics. PyTorch's DDP does that before the next forward pass.
void shareUpdatedBuffers(Builder &build);

} // namespace gradfuse::training
