// One random direction v and one random output gradient dy test a whole Jacobian J at the cost of a
// few evaluations: backpropagation gives dy J, and differences give J v.
//
// An output element whose slopes to the left and right differ lies at a kink, and gets no dy. A
// kink can also look the same from both sides, as the median of equal numbers does. So a
// disagreement counts only if it remains at nearby points, where no numbers are equal.
#include "Check/Differences.h"

#include "gradfuse/Autodiff/Autodiff.h"
#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Builder.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <span>
#include <vector>

namespace gradfuse {
namespace {

/// Both are relative to the size of an element.
struct Attempt {
  /// How far the point is moved first.
  double shift;
  double step;
};
constexpr std::array<Attempt, 4> attempts{{{0, 1e-6}, {1e-3, 1e-6}, {1e-3, 1e-7}, {1e-3, 1e-8}}};

/// What rounding may do to a result, relative to its size.
constexpr double roundingError = 16 * std::numeric_limits<double>::epsilon();
/// A slope below this share of the direction's size counts as zero.
constexpr double leastSlope = 1e-6;
/// How far the slopes on the two sides of a smooth element may differ, relative to their size.
constexpr double mostBend = 1e-4;

std::span<double> elementsOf(const Tensor &tensor) {
  return {tensor.data<double>(), static_cast<std::size_t>(tensor.size())};
}

/// The median size of the finite elements that are not zero, if there are any.
double typicalSize(std::span<const double> elements, double otherwise) {
  std::vector<double> sizes;
  for (const double element : elements)
    if (element != 0 && std::isfinite(element))
      sizes.push_back(std::abs(element));
  if (sizes.empty())
    return otherwise;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::nth_element(sizes.begin(), middle, sizes.end());
  return *middle;
}

/// Takes the graph's parameters and a gradient for each output, and gives those of the variables.
Graph gradientGraph(Graph graph, ValuesRef variables) {
  Builder build(graph);
  const Values outputs = graph.outputValues();
  Values seeds;
  for (const ValueId output : outputs)
    seeds.push_back(build.parameter({}, graph.type(output)));
  graph.outputs.clear();
  for (const Expr gradient : backpropagate(build, outputs, seeds, variables))
    graph.outputs.push_back({gradient});
  removeDeadNodes(graph);
  return graph;
}

/// One attempt at a comparison.
class Probe {
public:
  Probe(const Graph &graph, Tensors point, ValuesRef variables, Attempt attempt, double tolerance,
        std::mt19937_64 &random)
      : graph_(graph), point_(std::move(point)), step_(attempt.step), tolerance_(tolerance),
        random_(random) {
    for (const ValueId variable : variables)
      aimAt(graph.resultIndex(variable), attempt.shift);
  }

  Slopes compareWith(const Graph &gradients) {
    const Tensors below = outputsAt(-step_), here = outputsAt(0), above = outputsAt(step_);
    Tensors arguments = point_;
    for (std::size_t index = 0; index < here.size(); ++index)
      arguments.push_back(weigh(below[index], here[index], above[index]));
    if (2 * smooth_ < finite_ || (finite_ == 0 && elements_ > 0))
      return {};

    // Zero times an infinite slope is NaN, so a gradient need not be finite beside a kink.
    const Tensors results = evaluateGraph(gradients, arguments);
    for (const auto [gradient, direction] : llvm::zip(results, directions_))
      for (std::int64_t index = 0; index < gradient.size(); ++index)
        if (const double value = elementsOf(gradient)[index];
            std::isfinite(value) || smooth_ == elements_)
          slopes_.byGradient += value * elementsOf(direction)[index];
    const bool agrees = std::abs(slopes_.byGradient - slopes_.byDifferences) <=
                        tolerance_ * std::sqrt(squaredScale_);
    slopes_.verdict = agrees ? Slopes::Verdict::Agree : Slopes::Verdict::Disagree;
    return slopes_;
  }

private:
  /// From 0.5 to 1.5 in size, with either sign. The standard's distributions differ by platform.
  double draw() {
    const std::uint64_t bits = random_();
    return (0.5 + static_cast<double>(bits >> 11) * 0x1p-53) * ((bits & 1) != 0 ? 1 : -1);
  }

  /// Shifts a variable, and chooses its direction. No element leaves its side of zero, and zero
  /// counts as positive, so that roots and logarithms stay defined.
  void aimAt(std::size_t position, double shift) {
    Tensor &variable = point_[position] = point_[position].clone();
    // A mask may consist mostly of huge numbers.
    const double typical = std::min(typicalSize(elementsOf(variable), 1), 1.0);
    smallestVariable_ = std::min(smallestVariable_, typical);
    double *direction = elementsOf(directions_.emplace_back(variable.type())).data();
    for (double &element : elementsOf(variable)) {
      element += shift * (element == 0 ? typical * std::abs(draw()) : element * draw());
      *direction++ = std::isfinite(element) ? (std::abs(element) + typical) * draw() : 0;
    }
    positions_.push_back(position);
  }

  Tensors outputsAt(double distance) const {
    Tensors moved = point_;
    for (const auto [position, direction] : llvm::zip(positions_, directions_)) {
      moved[position] = moved[position].clone();
      for (std::int64_t index = 0; index < direction.size(); ++index)
        elementsOf(moved[position])[index] += distance * elementsOf(direction)[index];
    }
    return evaluateGraph(graph_, moved);
  }

  /// Chooses an output's gradient so that each element counts about the same, however steep it is.
  Tensor weigh(const Tensor &below, const Tensor &here, const Tensor &above) {
    const std::span<double> low = elementsOf(below), mid = elementsOf(here),
                            high = elementsOf(above);
    std::vector<double> slopes(mid.size());
    for (std::size_t index = 0; index < mid.size(); ++index)
      slopes[index] = (high[index] - low[index]) / (2 * step_);
    const double unit = typicalSize(slopes, 0) + leastSlope * smallestVariable_;

    Tensor gradient(here.type());
    elements_ += here.size();
    for (std::size_t index = 0; index < mid.size(); ++index) {
      finite_ += std::isfinite(mid[index]) ? 1 : 0;
      const double noise = roundingError * std::abs(mid[index]) / step_;
      const double scale = std::abs(slopes[index]) + unit + noise / tolerance_;
      const double bend = ((high[index] - mid[index]) - (mid[index] - low[index])) / step_;
      if (!std::isfinite(scale) || std::abs(bend) > mostBend * scale)
        continue;
      const double weight = elementsOf(gradient)[index] = draw() * unit / scale;
      slopes_.byDifferences += weight * slopes[index];
      squaredScale_ += weight * scale * weight * scale;
      ++smooth_;
    }
    return gradient;
  }

  const Graph &graph_;
  Tensors point_;
  double step_, tolerance_;
  std::mt19937_64 &random_;
  std::vector<std::size_t> positions_;
  Tensors directions_;
  double smallestVariable_ = 1;
  /// Counts of the outputs' elements.
  std::int64_t elements_ = 0, finite_ = 0, smooth_ = 0;
  double squaredScale_ = 0;
  Slopes slopes_;
};

} // namespace

Slopes compareSlopes(const Graph &graph, const Tensors &point, ValuesRef variables,
                     double tolerance) {
  const Graph gradients = gradientGraph(graph, variables);
  std::mt19937_64 random;
  // A wrong gradient may agree by chance, so after a disagreement one agreement is not enough.
  int agreements = 0, disagreements = 0;
  Slopes agreeing;
  for (const Attempt attempt : attempts) {
    const Slopes slopes =
        Probe(graph, point, variables, attempt, tolerance, random).compareWith(gradients);
    if (slopes.verdict == Slopes::Verdict::Disagree && ++disagreements == 2)
      return slopes;
    if (slopes.verdict == Slopes::Verdict::Agree) {
      agreeing = slopes;
      if (++agreements > disagreements)
        break;
    }
  }
  return agreeing;
}

} // namespace gradfuse
