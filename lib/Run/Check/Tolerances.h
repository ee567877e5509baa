#pragma once

#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse {

/// The error in the L2 norm, relative to the size of `expected` or to `floor`, whichever is larger.
/// NaN equals NaN.
double relativeError(const Literal &actual, const Literal &expected, double floor);

/// What a step rounds to 16 bits that the model does not.
enum class Rounding : std::uint8_t { None, InConstants, Everywhere };

/// How far each result of a step may be from the model's.
class Tolerances {
public:
  /// `start` has the values of the model's ports before the step. Both maps must outlive this.
  /// `derivatives` names the outputs of --derivative, which are gradients whatever their names.
  Tolerances(const LiteralMap &expected, const LiteralMap &start, Rounding rounding,
             std::vector<std::string> derivatives = {});

  /// The results, with the weights last: what is wrong with a gradient is wrong with its update
  /// too.
  std::vector<std::string> names() const;
  bool isWeight(const std::string &name) const;

  /// The error of one of `results`. That of a weight is relative to its update, not to its value.
  double errorOfResult(const std::string &name, const LiteralMap &results) const;
  double errorOf(const std::string &name, const Literal &actual, const Literal &expected) const;
  double limitOf(const std::string &name) const;

private:
  std::string kindOf(const std::string &name) const;
  double floorOf(const std::string &name) const;
  double errorOfUpdate(const std::string &name, const LiteralMap &results) const;

  const LiteralMap &expected_, &start_;
  Rounding rounding_;
  std::vector<std::string> derivatives_;
  /// For each kind of tensor, the sorted sizes of the expected ones, or of the weights' updates.
  std::map<std::string, std::vector<double>> sizes_;
};

} // namespace gradfuse
