#pragma once

#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse {

/// The error in the L2 norm, relative to the size of `expected` or to `floor`, whichever is larger.
/// NaN equals NaN.
double relativeError(const Literal &actual, const Literal &expected, double floor);

/// How far each result of a step may be from the model's.
class Tolerances {
public:
  /// `expected` must outlive this.
  Tolerances(const LiteralMap &expected, bool isMixedPrecision);

  double errorOf(const std::string &name, const Literal &actual, const Literal &expected) const;
  double limitOf(const std::string &name) const;

private:
  const LiteralMap &expected_;
  bool mixed_;
  /// The sorted sizes of the expected tensors, for each kind of tensor.
  std::map<std::string, std::vector<double>> sizes_;
};

} // namespace gradfuse
