#include "Select/HalfValues.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/Target/Precision.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

bool onlyMoves(const Node &node) { return isView(node) || node.op == Op::Transpose; }

/// Whether the node's first result is as coarse as its operands of that size are.
bool passesRoundingOn(const Node &node) {
  constexpr std::array others{Op::BiasAdd, Op::BatchNorm, Op::Softmax};
  return onlyMoves(node) || llvm::is_contained(others, node.op) ||
         (opInfo(node.op).kind == OpKind::Elementwise && node.refs().empty());
}

/// The float32 values that hold no more than a product of bfloat16 operands has put into them.
ValueTable<bool> findCoarseValues(const Graph &graph) {
  ValueTable<bool> isCoarse(graph, false);
  for (const Node &node : graph.nodes()) {
    if (node.resultCount == 0 || graph.type(node.result()).dtype != DType::Float32)
      continue;
    std::size_t fullSized = 0, coarse = 0;
    for (const ValueId operand : node.operands) {
      const Type &type = graph.type(operand);
      fullSized += isFloat(type.dtype) && type.elements() == graph.type(node.result()).elements();
      coarse += isCoarse[operand] && type.elements() == graph.type(node.result()).elements();
    }
    isCoarse[node.result()] = opInfo(node.op).kind == OpKind::Contraction || isAttention(node.op) ||
                              (passesRoundingOn(node) && coarse > 0 && coarse == fullSized);
  }
  return isCoarse;
}

/// A pool is a kernel of its own, so a Cast in front of it would be another.
bool isPool(const Node &node) { return node.op == Op::MaxPool || node.op == Op::AvgPool; }

} // namespace

bool onlyGetsBias(const Graph &graph, const Uses &uses, ValueId product) {
  if (!uses.hasOneUse(product) || uses.users(product).empty())
    return false;
  const Node &user = graph.node(uses.users(product).front());
  const auto isSmaller = [&](ValueId operand) {
    return graph.type(operand).elements() < graph.type(product).elements();
  };
  return (user.op == Op::Add || user.op == Op::BiasAdd) && llvm::any_of(user.operands, isSmaller);
}

ValueTable<bool> findFinalValues(const Graph &graph) {
  ValueTable<bool> isFinal(graph, false);
  for (const Output &output : graph.outputs)
    isFinal[output.value] = true;
  for (std::size_t index = graph.nodes().size(); index-- > 0;) {
    const Node &node = graph.nodes()[index];
    const bool passesOn = onlyMoves(node) || node.op == Op::Add || node.op == Op::AddN ||
                          node.op == Op::Concat || node.op == Op::StridedSlice;
    for (const ValueId operand : node.operands) {
      isFinal[operand] |= passesOn && isFinal[node.result()];
      for (const Ref &ref : node.refs())
        isFinal[operand] |=
            graph.type(operand).shape == graph.type(node.operands[ref.operand]).shape;
    }
  }
  return isFinal;
}

void roundSharedActivations(Graph &graph, bool poolsInHalves) {
  const Uses uses(graph);
  const ValueTable<bool> isCoarse = findCoarseValues(graph), isFinal = findFinalValues(graph);
  // A mask of float32's lowest number would round to an infinity.
  const ValueTable<bool> isModest = findReducibleValues(graph);
  const auto takesHalves = [&](const Node &node) {
    return poolsInHalves && (node.op == Op::MaxPool || node.op == Op::MaxPoolGrad) &&
           !isFinal[node.result()];
  };
  const auto needsFloats = [&](NodeId user) {
    return isPool(graph.node(user)) && !takesHalves(graph.node(user));
  };
  const auto isRounded = [&](const Node &node) {
    const ValueId value = node.result();
    return node.resultCount > 0 && isCoarse[value] && !isFinal[value] && isModest[value] &&
           !uses.escapes(value) &&
           (uses.users(value).size() > 1 || opInfo(node.op).kind == OpKind::Contraction) &&
           !onlyGetsBias(graph, uses, value) && llvm::none_of(uses.users(value), needsFloats);
  };
  Rewriter rewriter(graph);
  HalfFinder findHalf(rewriter.builder());
  ValueTable<Expr> halves(graph);
  for (const Node &node : graph.nodes()) {
    rewriter.at(node);
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(halves[operand] ? cast(halves[operand], DType::Float32)
                                         : rewriter[operand]);
    if (node.op == Op::BatchNorm && halves[node.operands[0]] && !isFinal[node.result()]) {
      // It picks elements out of its input, which a kernel can do only from memory.
      operands[0] = halves[node.operands[0]];
      Exprs results = rewriter.builder().createAll(node, operands);
      results[0] = cast(results[0], DType::Float32);
      rewriter.replace(node, idsOf(results));
    } else if (takesHalves(node) && halves[node.operands[0]]) {
      for (ValueId &operand : operands)
        operand = cast(findHalf(rewriter.builder()(operand)), DType::BFloat16);
      rewriter.replace(node,
                       {cast(rewriter.builder().createAll(node, operands)[0], DType::Float32)});
    } else {
      rewriter.keep(node, node, operands);
    }
    if (isRounded(node))
      halves[node.result()] = cast(findHalf(rewriter[node.result()]), DType::BFloat16);
  }
  graph = rewriter.finish();
}

Expr HalfFinder::operator()(Expr value) {
  const Graph &graph = builder_.graph();
  llvm::SmallVector<const Node *> moves;
  ValueId source = value;
  const Node *node = graph.producer(source);
  for (; node && onlyMoves(*node) && !halves_.count(source.index); node = graph.producer(source))
    source = moves.emplace_back(node)->operands[0];
  ValueId half = halves_.lookup(source.index);
  if (!half && node && node->op == Op::Cast &&
      graph.type(node->operands[0]).dtype == DType::BFloat16)
    half = node->operands[0];
  if (!half)
    return value;
  for (const Node *move : llvm::reverse(moves))
    half = halves_[move->result().index] = builder_.createAll(*move, half)[0];
  return builder_(half);
}

} // namespace gradfuse::target
