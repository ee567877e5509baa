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

/// Zero for equal infinities and for two NaNs.
static double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b)))
    return 0;
  return std::isfinite(a - b) ? std::abs(a - b) : INFINITY;
}

static double rmsDistance(const Literal &a, const Literal &b) {
  double squares = 0;
  const std::int64_t count = b.type().elements();
  for (std::int64_t i = 0; i < count; ++i)
    squares += std::pow(distance(a.doubleAt(i), b.doubleAt(i)), 2);
  return squares == 0 ? 0 : std::sqrt(squares / static_cast<double>(count));
}

static double epsilonOf(DType dtype) {
  const int bits = dtype == DType::BFloat16 ? 7 : dtype == DType::Float16 ? 10 : 23;
  return std::ldexp(1, -bits);
}

double relativeError(const Literal &actual, const Literal &expected, double floor) {
  if (actual.type().shape != expected.type().shape)
    return INFINITY;
  const double error = rmsDistance(actual, expected);
  return error == 0 ? 0 : error / std::max(finiteRms(expected), floor);
}

Tolerances::Tolerances(const LiteralMap &expected, const LiteralMap &start, Rounding rounding,
                       std::vector<std::string> derivatives)
    : expected_(expected), start_(start), rounding_(rounding),
      derivatives_(std::move(derivatives)) {
  for (const auto &[name, tensor] : expected) {
    const double size = isWeight(name) ? rmsDistance(tensor, start.at(name)) : finiteRms(tensor);
    if (isFloat(tensor.type().dtype) && std::isfinite(size) && (size > 0 || !isWeight(name)))
      sizes_[kindOf(name)].push_back(size);
  }
  for (auto &entry : sizes_)
    llvm::sort(entry.second);
}

/// ".grad", ".optim.NAME", "weight", or nothing for all other tensors.
std::string Tolerances::kindOf(const std::string &name) const {
  if (name.ends_with(".grad"))
    return ".grad";
  if (const std::size_t state = name.rfind(".optim."); state != std::string::npos)
    return name.substr(state);
  const auto before = start_.find(name), after = expected_.find(name);
  const bool isCarried = before != start_.end() && after != expected_.end() &&
                         before->second.type().shape == after->second.type().shape;
  return isCarried && isFloat(after->second.type().dtype) ? "weight" : "";
}

bool Tolerances::isWeight(const std::string &name) const { return kindOf(name) == "weight"; }

std::vector<std::string> Tolerances::names() const {
  std::vector<std::string> names;
  llvm::append_range(names, llvm::make_first_range(expected_));
  std::stable_partition(names.begin(), names.end(),
                        [&](const std::string &name) { return !isWeight(name); });
  return names;
}

// Some gradients are zero but for rounding, so a small tensor's error is measured against the
// median size of its kind, and at the least against what a gradient of 1e-6 gives.
double Tolerances::floorOf(const std::string &name) const {
  const std::string kind = kindOf(name);
  const auto sizes = sizes_.find(kind);
  const double typical = sizes == sizes_.end() ? 0 : sizes->second[sizes->second.size() / 2];
  double least = kind == ".optim.v" ? 1e-12 : 1e-6;
  if (const auto lr = start_.find("lr"); kind == "weight" && lr != start_.end())
    least *= std::abs(lr->second.doubleAt(0));
  return std::max(typical * (rounding_ == Rounding::Everywhere ? 0.1 : 0.01), least);
}

double Tolerances::errorOf(const std::string &name, const Literal &actual,
                           const Literal &expected) const {
  return relativeError(actual, expected, floorOf(name));
}

// Adam and its kin turn the sign of a gradient that is mere rounding into a whole step. So an
// element counts only if its first moment, which is checked too, stands well clear of its error.
double Tolerances::errorOfUpdate(const std::string &name, const LiteralMap &results) const {
  const Literal &before = start_.at(name), &expected = expected_.at(name),
                &actual = results.at(name);
  const auto moment = expected_.find(name + ".optim.m"),
             ownMoment = results.find(name + ".optim.m");
  const bool isAdaptive = moment != expected_.end() && ownMoment != results.end();
  const double noise = isAdaptive ? rmsDistance(ownMoment->second, moment->second) : 0;
  const double clearance = 2 / limitOf(name), lastBits = 2 * epsilonOf(expected.type().dtype);
  double errors = 0, updates = 0, count = 0;
  for (std::int64_t i = 0, end = expected.type().elements(); i < end; ++i) {
    if (isAdaptive) {
      const double m = moment->second.doubleAt(i);
      if (std::abs(m) < clearance * std::max(noise, distance(ownMoment->second.doubleAt(i), m)))
        continue;
    }
    // The weight itself is rounded, which may be much of a small update.
    const double after = expected.doubleAt(i);
    const double slack = std::isfinite(after) ? lastBits * std::abs(after) : 0;
    errors += std::pow(std::max(distance(actual.doubleAt(i), after) - slack, 0.0), 2);
    if (const double update = distance(after, before.doubleAt(i)); std::isfinite(update))
      updates += update * update;
    ++count;
  }
  return errors == 0
             ? 0
             : std::sqrt(errors / count) / std::max(std::sqrt(updates / count), floorOf(name));
}

double Tolerances::errorOfResult(const std::string &name, const LiteralMap &results) const {
  const Literal &actual = results.at(name), &expected = expected_.at(name);
  return isWeight(name) && actual.type().shape == expected.type().shape
             ? errorOfUpdate(name, results)
             : errorOf(name, actual, expected);
}

double Tolerances::limitOf(const std::string &name) const {
  if (rounding_ != Rounding::Everywhere)
    return rounding_ == Rounding::None ? 1e-3 : 0.02;
  const bool isForward = kindOf(name).empty() && !llvm::is_contained(derivatives_, name);
  return isForward && expected_.contains(name) ? 0.05 : 0.8;
}

} // namespace gradfuse
