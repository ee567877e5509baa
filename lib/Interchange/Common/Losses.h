// Losses that several formats have. A reduction is "none", "mean", "sum" or "batchmean".
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

Expr reduced(Expr losses, std::string_view reduction);

/// For each label. Both are exactly zero for an ignored one, whatever its row holds.
struct ClassLosses {
  Expr losses, weights;
  /// Null if no label is ignored.
  Expr isCounted;

  /// The mean is by weight.
  Expr reduced(std::string_view reduction) const;
};
/// Of scores [N,C,d...] and labels [N,d...]. The class weights [C] may be null.
ClassLosses negativeLogLikelihood(Expr logProbabilities, Expr labels, Expr classWeights,
                                  std::optional<std::int64_t> ignored);

/// The weight of positive targets may be null.
Expr binaryEntropyOfLogits(Expr x, Expr target, Expr positiveWeight);
Expr smoothL1(Expr difference, double beta);
/// Of scores [N,C] and labels [N]. The class weights may be null.
Expr multiMargin(Expr x, Expr labels, Expr classWeights, double margin, std::int64_t power);
/// The labels of a row end at its first negative one. Gives the losses and a mask of the labels.
std::pair<Expr, Expr> multilabelMargin(Expr x, Expr given);

} // namespace gradfuse::importing
