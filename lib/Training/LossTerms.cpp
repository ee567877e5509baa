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

ValueTable<bool> dependantsOf(const Graph &graph, ValuesRef sources) {
  ValueTable<bool> depends(graph);
  for (const ValueId source : sources)
    depends[source] = true;
  for (const Node &node : graph.nodes())
    if (llvm::any_of(node.operands, [&](ValueId operand) { return depends[operand]; }))
      for (const ValueId result : node.results())
        depends[result] = true;
  return depends;
}

bool addsPenalty(const Node &link) { return link.op == Op::Add || link.op == Op::Sub; }

/// The way back from a loss to the node that reduces its terms. It leads through the nodes that
/// only convert a scalar, multiply it by a constant, or add a penalty on the weights to it.
struct Trail {
  Trail(const Graph &source, ValueId loss) : graph(source), readsData(source) {
    Values data;
    for (const Parameter &parameter : graph.parameters())
      if (parameter.role != Role::Weight)
        data.push_back(parameter.value);
    readsData = dependantsOf(graph, data);
    for (end = graph.producer(loss); end != nullptr && next(*end);) {
      links.emplace_back(end, *next(*end));
      hasPenalty |= addsPenalty(*end);
      end = graph.producer(end->operands[links.back().second]);
    }
  }

  /// The position of the operand that the trail goes on with.
  std::optional<std::size_t> next(const Node &node) const {
    if (isView(node) || node.op == Op::Cast || node.op == Op::Neg)
      return 0;
    if (addsPenalty(node)) {
      const bool first = readsData[node.operands[0]], second = readsData[node.operands[1]];
      return first == second ? std::nullopt : std::optional<std::size_t>(first ? 0 : 1);
    }
    if (node.op == Op::Mul && isConstant(graph, node.operands[0]))
      return 1;
    if ((node.op == Op::Mul || node.op == Op::RealDiv) && isConstant(graph, node.operands[1]))
      return 0;
    return std::nullopt;
  }

  const Graph &graph;
  ValueTable<bool> readsData;
  /// Each node on the way, with that position.
  std::vector<std::pair<const Node *, std::size_t>> links;
  const Node *end = nullptr;
  bool hasPenalty = false;
};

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
  const Trail trail(graph, loss);
  const Node *node = trail.end;
  if (node == nullptr)
    return std::nullopt;
  const auto countOf = [&](const Node &division) {
    return reshape(cast(build(behindClamp(graph, division.operands[1])), loss.dtype()), {});
  };
  if (node->op == Op::RealDiv) {
    const Trail dividend(graph, node->operands[0]);
    const bool isMean = dividend.end != nullptr && dividend.end->op == Op::ReduceSum &&
                        !dividend.hasPenalty && !dependantsOf(graph, variables)[node->operands[1]];
    return isMean ? std::optional(countOf(*node)) : std::nullopt;
  }
  if (node->op == Op::ReduceSum) {
    // The first constant that divides the sum is its count. A penalty before that would be in
    // each part's sum.
    for (const auto &[link, position] : llvm::reverse(trail.links)) {
      if (addsPenalty(*link))
        return std::nullopt;
      if (link->op == Op::RealDiv)
        return countOf(*link);
    }
    return Expr();
  }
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
  const Trail trail(graph, loss);
  const Node *node = trail.end;
  if (node == nullptr || node->op != Op::RealDiv ||
      dependantsOf(graph, variables)[node->operands[1]])
    return loss;
  const Expr divisor = build(node->operands[1]);
  const Expr isZero = equal(divisor, 0);
  Expr safe = build(node->operands[0]) / where(isZero, 1, divisor);
  for (const auto &[link, position] : llvm::reverse(trail.links)) {
    Values operands = link->operands;
    operands[position] = safe;
    safe = build.createAll(*link, operands).front();
  }
  return safe;
}

} // namespace gradfuse::training
