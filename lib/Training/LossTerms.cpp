#include "LossTerms.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Labels.h"
#include "gradfuse/IR/Math.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::training {
namespace {

bool isConstant(const Graph &graph, ValueId value) {
  return graph.constantOf(behindViews(graph, value)) != nullptr;
}

/// The position of the operand that the node only converts, or multiplies by a constant.
std::optional<std::size_t> scaledOperand(const Graph &graph, const Node &node) {
  const bool isProduct = node.op == Op::Mul;
  if (isProduct && isConstant(graph, node.operands[0]))
    return 1;
  if (isView(node) || node.op == Op::Cast || node.op == Op::Neg ||
      (isProduct && isConstant(graph, node.operands[1])))
    return 0;
  return std::nullopt;
}

const Node *behindFactors(const Graph &graph, ValueId value) {
  const Node *node = graph.producer(value);
  while (node != nullptr && scaledOperand(graph, *node))
    node = graph.producer(node->operands[*scaledOperand(graph, *node)]);
  return node;
}

bool dependsOn(const Graph &graph, ValueId value, ValuesRef variables) {
  ValueTable<bool> depends(graph);
  for (const ValueId variable : variables)
    depends[variable] = true;
  for (const Node &node : graph.nodes())
    if (llvm::any_of(node.operands, [&](ValueId operand) { return depends[operand]; }))
      for (const ValueId result : node.results())
        depends[result] = true;
  return depends[value];
}

std::int64_t rowsOfBatch(const Graph &graph) {
  for (const Parameter &parameter : graph.parameters())
    if (parameter.role == Role::Input && graph.type(parameter.value).rank() > 0)
      return graph.type(parameter.value).dim(0);
  return 1;
}

/// A model clamps its count to spare an empty part a division by zero. The large batch would not
/// have counted that part.
ValueId behindClamp(const Graph &graph, ValueId count) {
  const Node *clamp = graph.producer(behindViews(graph, count));
  if (const Node *conversion = clamp; conversion != nullptr && conversion->op == Op::Cast)
    clamp = graph.producer(conversion->operands[0]);
  return clamp != nullptr && clamp->op == Op::Maximum && isConstant(graph, clamp->operands[1])
             ? clamp->operands[0]
             : count;
}

/// Nothing if the loss has no form that is known.
std::optional<Expr> termsInGraph(Expr loss, ValuesRef variables) {
  Builder &build = loss.builder();
  const Graph &graph = build.graph();
  const Node *node = behindFactors(graph, loss);
  // A mean that is divided again, as in mean / 2, still has the terms of that mean.
  for (; node != nullptr && node->op == Op::RealDiv;
       node = behindFactors(graph, node->operands[0])) {
    const ValueId divisor = node->operands[1];
    const Node *dividend = behindFactors(graph, node->operands[0]);
    if (dividend != nullptr && dividend->op == Op::ReduceSum &&
        !dependsOn(graph, divisor, variables))
      return reshape(cast(build(behindClamp(graph, divisor)), loss.dtype()), {});
    if (!isConstant(graph, divisor))
      return std::nullopt;
  }
  if (node == nullptr)
    return std::nullopt;
  if (node->op == Op::ReduceSum)
    return Expr();
  if (node->op == Op::SparseSoftmaxCrossEntropyWithLogits) {
    const Expr labels = cast(build(node->operands[1]), loss.dtype());
    return reduceSum(cast(notEqual(labels, ignoredLabel), loss.dtype()),
                     axisRange(0, labels.rank()), false);
  }
  if (node->op != Op::ReduceMean)
    return std::nullopt;
  // One element for many rows is itself the result of some reduction.
  const std::int64_t elements = build.type(node->operands[0]).elements();
  if (elements == 1 && rowsOfBatch(graph) > 1)
    return std::nullopt;
  return build.scalar(loss.dtype(), static_cast<double>(elements));
}

} // namespace

Expr countTerms(Expr loss, ValuesRef variables, std::string_view flag,
                const Diagnostics &diagnostics) {
  if (const std::optional<Expr> terms = termsInGraph(loss, variables))
    return *terms;
  diagnostics.warn(std::string(flag) +
                   " takes the loss for a mean over the rows of the batch, since it is "
                   "no single mean or sum; for other weights, let --loss-on name the tensor of its "
                   "terms");
  Builder &build = loss.builder();
  return build.scalar(loss.dtype(), static_cast<double>(rowsOfBatch(build.graph())));
}

Expr withoutDivisionByZero(Expr loss, ValuesRef variables) {
  Builder &build = loss.builder();
  const Graph &graph = build.graph();
  std::vector<std::pair<const Node *, std::size_t>> factors;
  const Node *node = graph.producer(loss);
  while (node != nullptr && (node->op != Op::RealDiv || isConstant(graph, node->operands[1]))) {
    const auto scaled = node->op == Op::RealDiv ? std::size_t{0} : scaledOperand(graph, *node);
    if (!scaled)
      return loss;
    factors.emplace_back(node, *scaled);
    node = graph.producer(node->operands[*scaled]);
  }
  if (node == nullptr || dependsOn(graph, node->operands[1], variables))
    return loss;
  const Expr divisor = build(node->operands[1]);
  const Expr isZero = equal(divisor, 0);
  Expr safe = build(node->operands[0]) / where(isZero, 1, divisor);
  for (const auto &[factor, position] : llvm::reverse(factors)) {
    Values operands = factor->operands;
    operands[position] = safe;
    safe = build.createAll(*factor, operands).front();
  }
  return safe;
}

} // namespace gradfuse::training
