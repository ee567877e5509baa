#include "gradfuse/Transforms/Transforms.h"

#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Attention.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

/// A mask takes only a few ops to make.
constexpr int deepestMask = 12;
constexpr std::int64_t largestEvaluatedMask = 1 << 24;

/// The value if it comes from constants alone, and is not too large to compute.
std::optional<Tensor> valueOf(const Graph &graph, ValueId value, int depth, int &budget) {
  const Node *node = graph.producer(value);
  if (node == nullptr || depth > deepestMask || --budget < 0 || !node->regions.empty() ||
      graph.type(value).elements() > largestEvaluatedMask)
    return std::nullopt;
  Tensors operands;
  for (const ValueId operand : node->operands) {
    std::optional<Tensor> known = valueOf(graph, operand, depth + 1, budget);
    if (!known)
      return std::nullopt;
    operands.push_back(std::move(*known));
  }
  return evaluate(*node, operands, graph.types(node->results()))[graph.resultIndex(value)];
}

/// Whether the bias is zero for the keys up to each query, and out of any score's reach after it.
bool isCausalMask(const Graph &graph, ValueId bias) {
  const Type &type = graph.type(bias);
  int budget = 4 * deepestMask;
  const std::optional<Tensor> mask = type.dtype == DType::Float32 && type.rank() >= 2
                                         ? valueOf(graph, bias, 0, budget)
                                         : std::nullopt;
  if (!mask)
    return false;
  const std::int64_t queries = type.dim(-2), keys = type.dim(-1);
  const auto *next = mask->data<float>();
  for (std::int64_t row = 0; row * keys < type.elements(); ++row)
    for (std::int64_t key = 0; key < keys; ++key, ++next)
      if (!(key <= row % queries ? *next == 0 : *next <= -1e30F))
        return false;
  return true;
}

/// The smallest tensor that broadcasts to the same elements as `x`.
Expr unbroadcast(Expr x, int depth, int &budget) {
  Builder &build = x.builder();
  const Node *producer = build.graph().producer(x);
  if (producer == nullptr || depth > deepestMask || --budget < 0)
    return x;
  const Node node = *producer;
  if (const Literal *literal = build.graph().constantOf(x))
    return literal->isSplat() && isFloat(x.dtype()) && x.rank() > 0 && x.type().elements() > 0
               ? build.scalar(x.dtype(), literal->doubleAt(0))
               : x;
  if (node.op == Op::BroadcastTo)
    return unbroadcast(build(node.operands[0]), depth + 1, budget);
  if (node.op != Op::Select && node.op != Op::Cast && node.op != Op::Add && node.op != Op::Sub &&
      node.op != Op::Mul && node.op != Op::LogicalAnd && node.op != Op::LogicalNot)
    return x;
  Values operands;
  for (const ValueId operand : node.operands)
    operands.push_back(unbroadcast(build(operand), depth + 1, budget));
  return ValuesRef(operands) == ValuesRef(node.operands) ? x : build.createAll(node, operands)[0];
}

} // namespace

void simplifyAttentionMasks(Graph &graph) {
  // What each mask has become in the new graph; nothing for a causal one.
  llvm::DenseMap<std::pair<std::uint32_t, int>, Expr> masks;
  const auto positionOfBias = [](const Node &node) {
    return positionOfQueries(node.op, node.attrs) + 3;
  };
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return isAttention(node.op) && node.operands.size() > positionOfBias(node) &&
               isFloat(graph.type(node.operands[positionOfBias(node)]).dtype);
      },
      [&](Rewriter &rewriter, const Node &node) {
        const std::size_t position = positionOfBias(node);
        const ValueId bias = node.operands[position];
        const Type &type = graph.type(bias);
        const bool isWhole = type.rank() >= 2 &&
                             type.dim(-2) == graph.type(node.operands[position - 3]).dim(-2) &&
                             type.dim(-1) == graph.type(node.operands[position - 2]).dim(-2);
        const auto [known, isNew] = masks.try_emplace({bias.index, isWhole});
        int budget = 4 * deepestMask;
        if (isNew && !(isWhole && isCausalMask(graph, bias)))
          known->second = unbroadcast(rewriter[bias], 0, budget);
        Operation operation = node;
        Values operands = idsOf(rewriter[node.operands]);
        if (known->second) {
          operands[position] = known->second;
        } else {
          operands.erase(operands.begin() + position);
          operation.attrs.set({attr::causal, true});
        }
        return rewriter.builder().createAll(operation, operands);
      });
}

} // namespace gradfuse
