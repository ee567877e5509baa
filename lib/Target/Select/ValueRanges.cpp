#include "gradfuse/Target/Precision.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace gradfuse::target {
namespace {

constexpr double largestFloat16 = 65504;
constexpr double largestInt32 = INT32_MAX;
/// Any larger factor is a mask's, not a loss scale that lifts tiny gradients.
constexpr double largestLossScale = 1 << 24;

double largestFinite(const Literal &literal) {
  double largest = 0;
  const std::int64_t count = literal.isSplat() ? 1 : literal.type().elements();
  for (std::int64_t index = 0; index < count; ++index)
    if (const double value = std::abs(literal.doubleAt(index)); std::isfinite(value))
      largest = std::max(largest, value);
  return largest;
}

/// The operands whose elements make up the result, if the op only moves or picks them.
ValuesRef pickedOperands(const Node &node) {
  const ValuesRef operands = node.operands;
  switch (node.op) {
  case Op::Concat:
  case Op::Maximum:
  case Op::Minimum:
    return operands;
  case Op::Select:
  case Op::OneHot:
    return operands.drop_front();
  case Op::Cast:
  case Op::Reshape:
  case Op::ExpandDims:
  case Op::BroadcastTo:
  case Op::Tile:
  case Op::Transpose:
  case Op::Split:
  case Op::StridedSlice:
  case Op::Gather:
  case Op::GatherD:
  case Op::GatherNd:
    return operands.take_front();
  default:
    return {};
  }
}

/// A bound on each integer's magnitude, and for each float the largest constant that it carries.
class Magnitudes {
public:
  explicit Magnitudes(const Graph &graph) : graph_(graph), known_(graph) {
    for (const Parameter &parameter : graph.parameters())
      known_[parameter.value] = ofUnknown(parameter.value);
    for (const Node &node : graph.nodes())
      for (const ValueId result : node.results())
        known_[result] = isFloat(graph.type(result).dtype)
                             ? ofFloat(node)
                             : std::min(ofInteger(node), ofUnknown(result));
  }

  double operator[](ValueId value) const { return known_[value]; }

private:
  double ofUnknown(ValueId value) const {
    const DType dtype = graph_.type(value).dtype;
    return isFloat(dtype) ? 0 : holdsAllValuesOf(DType::Int32, dtype) ? largestInt32 : HUGE_VAL;
  }

  /// Of those among `values` that are floats, or with `floats` unset, that are not.
  double largestOf(ValuesRef values, bool floats) const {
    double largest = 0;
    for (const ValueId value : values)
      if (isFloat(graph_.type(value).dtype) == floats)
        largest = std::max(largest, known_[value]);
      else if (!floats)
        return HUGE_VAL;
    return largest;
  }

  double ofInteger(const Node &node) const {
    if (node.op == Op::Constant)
      return largestFinite(node.attrs.get(attr::value));
    if (node.op == Op::Argmax || node.op == Op::Argmin)
      return static_cast<double>(graph_.type(node.operands[0]).elements());
    const ValuesRef picked = pickedOperands(node);
    return picked.empty() ? HUGE_VAL : largestOf(picked, false);
  }

  double ofFloat(const Node &node) const {
    switch (node.op) {
    case Op::Constant:
      return largestFinite(node.attrs.get(attr::value));
    case Op::Pad: {
      const double fill = std::abs(node.attrs.getOr(attr::padValue, 0));
      return std::max(std::isfinite(fill) ? fill : 0, known_[node.operands[0]]);
    }
    case Op::Add:
    case Op::AddN:
    case Op::Sub:
    case Op::Neg:
    case Op::MaxPool:
      return largestOf(node.operands, true);
    case Op::Mul: {
      const double largest = largestOf(node.operands, true);
      return largest > largestLossScale ? largest : 0;
    }
    case Op::Maximum:
    case Op::Minimum:
      // A huge constant is there as a bound that is never reached.
      return std::min(known_[node.operands[0]], known_[node.operands[1]]);
    default:
      return largestOf(pickedOperands(node), true);
    }
  }

  const Graph &graph_;
  ValueTable<double> known_;
};

} // namespace

ValueTable<bool> findReducibleValues(const Graph &graph) {
  const Magnitudes magnitudes(graph);
  ValueTable<bool> reducible(graph);
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    reducible[value] =
        magnitudes[value] <= (isFloat(graph.type(value).dtype) ? largestFloat16 : largestInt32);
  return reducible;
}

} // namespace gradfuse::target
