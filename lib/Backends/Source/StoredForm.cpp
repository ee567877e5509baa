#include "StoredForm.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

#include <cmath>

namespace gradfuse::codegen {
namespace {

/// The value of a constant whose elements are all the same infinity or NaN.
std::optional<double> nonFiniteValueOf(const Node &node) {
  if (node.op != Op::Constant)
    return std::nullopt;
  const Literal value = node.attrs.get(attr::value).compacted();
  if (value.type().elements() == 0 || !value.isSplat() || std::isfinite(value.doubleAt(0)))
    return std::nullopt;
  return value.doubleAt(0);
}

Expr divisionByZero(Builder &build, double quotient, const Type &type) {
  const Expr dividend =
      build.scalar(type.dtype, std::isnan(quotient) ? 0 : std::copysign(1, quotient));
  const Expr scalar = build.create(Op::RealDiv, {dividend, build.scalar(type.dtype, 0)});
  return build.create(Op::BroadcastTo, {scalar}, {{attr::shape, type.shape}});
}

} // namespace

Graph storedFormOf(const Graph &body) {
  const NodeTable<bool> live = liveNodes(body);
  Rewriter rewriter(body);
  // For each value that is one finite number, the constant that its readers get a copy of.
  ValueTable<const Literal *> numbers(body);
  const auto copyOfNumber = [&](Builder &build, ValueId value) {
    return build.constant(numbers[value]->reshaped(body.type(value).shape));
  };

  for (const Node &node : body.nodes()) {
    if (!live[node.id])
      continue;
    const ValueId result = node.result();
    const Type &type = body.type(result);
    Builder &build = rewriter.at(node);
    if (const std::optional<double> value = nonFiniteValueOf(node)) {
      rewriter.map(result, divisionByZero(build, *value, type));
      continue;
    }
    // A file gives each number the shape [1], so a Reshape to that or to a scalar is no op there.
    if (node.op == Op::Constant && type.elements() == 1)
      numbers[result] = body.constantOf(result);
    else if (node.op == Op::Reshape && type.rank() <= 1 && type.layout.isDefault())
      numbers[result] = numbers[node.operands[0]];
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(numbers[operand] ? copyOfNumber(build, operand) : rewriter[operand]);
    rewriter.keep(node, node, operands);
  }

  Graph stored = rewriter.finish();
  Builder build(stored);
  for (std::size_t index = 0; index < body.outputs.size(); ++index)
    if (const ValueId value = body.outputs[index].value; numbers[value])
      stored.outputs[index].value = copyOfNumber(build, value);
  return stored;
}

} // namespace gradfuse::codegen
