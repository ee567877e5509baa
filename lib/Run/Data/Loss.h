// The loss of a whole batch. In an evaluation entry, each rank computes only that of its own rows.
#pragma once

#include "Data/Feed.h"

namespace gradfuse {

/// A mean loss times the number of its terms, and that number. A sum has no terms.
struct LossTotal {
  double sum = 0, terms = 0;
  bool isSum = false;

  double loss() const { return isSum ? sum : sum / terms; }
};

/// How many terms a loss of --loss has in the loaded batch: the labels that count, or else the
/// rows. All ranks must call these functions.
std::int64_t termsOfLoss(const Executable &executable, const Batch &batch, const Ranks &ranks);

/// That of the last step, which must have evaluated, and have a loss.
LossTotal totalOfLoss(const Executable &executable, const Batch &batch, const Ranks &ranks);

/// An output of the last step, unless it is the loss of only one rank: then that of all.
Literal outputOrJointLoss(const Executable &executable, std::size_t output, const Batch &batch,
                          const Ranks &ranks);

} // namespace gradfuse
