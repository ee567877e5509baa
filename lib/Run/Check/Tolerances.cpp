#include "Check/Tolerances.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace gradfuse {

static double finiteRms(const Literal &tensor) {
  double squares = 0;
  const std::int64_t count = tensor.type().elements();
  for (std::int64_t i = 0; i < count; ++i)
    if (const double value = tensor.doubleAt(i); std::isfinite(value))
      squares += value * value;
  return count == 0 ? 0 : std::sqrt(squares / static_cast<double>(count));
}

/// A tensor's kind is the end of its name: ".grad", ".optim.NAME", or nothing for all others.
static std::string kindOf(const std::string &name) {
  const std::size_t state = name.rfind(".optim.");
  return name.ends_with(".grad") ? ".grad" : state == std::string::npos ? "" : name.substr(state);
}

double relativeError(const Literal &actual, const Literal &expected, double floor) {
  if (actual.type().shape != expected.type().shape)
    return INFINITY;
  double squares = 0;
  const std::int64_t count = expected.type().elements();
  for (std::int64_t i = 0; i < count; ++i)
    if (const double a = actual.doubleAt(i), e = expected.doubleAt(i);
        a != e && !(std::isnan(a) && std::isnan(e)))
      squares += std::isfinite(a - e) ? (a - e) * (a - e) : INFINITY;
  if (squares == 0)
    return 0;
  return std::sqrt(squares / static_cast<double>(count)) / std::max(finiteRms(expected), floor);
}

Tolerances::Tolerances(const LiteralMap &expected, bool isMixedPrecision)
    : expected_(expected), mixed_(isMixedPrecision) {
  for (const auto &[name, tensor] : expected)
    if (isFloat(tensor.type().dtype))
      sizes_[kindOf(name)].push_back(finiteRms(tensor));
  for (auto &entry : sizes_)
    llvm::sort(entry.second);
}

// Some gradients are zero but for rounding, so a small tensor's error is measured against the
// median size of its kind.
double Tolerances::errorOf(const std::string &name, const Literal &actual,
                           const Literal &expected) const {
  const auto sizes = sizes_.find(kindOf(name));
  const double typical = sizes == sizes_.end() ? 0 : sizes->second[sizes->second.size() / 2];
  return relativeError(actual, expected, std::max(typical * (mixed_ ? 0.1 : 0.01), 1e-6));
}

// Rounding to float16 flips choices of ReLU and MaxPool, which moves gradients far. Optimizers like
// Adam turn a rounding error into a whole step of a weight, so their state is checked tightly
// instead.
double Tolerances::limitOf(const std::string &name) const {
  const bool isLoose = expected_.contains(name + ".optim.v") ||
                       (mixed_ && (!kindOf(name).empty() || !expected_.contains(name)));
  return isLoose ? 0.8 : mixed_ ? 0.05 : 1e-3;
}

} // namespace gradfuse
