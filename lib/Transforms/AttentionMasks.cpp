#include "gradfuse/Transforms/Transforms.h"

#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Attention.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Tensor/Strided.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include <cstring>
#include <utility>

namespace gradfuse {
namespace {

/// A mask takes only a few ops to make.
constexpr std::size_t mostMaskOps = 64;
constexpr std::int64_t largestEvaluatedMask = 1 << 26;

/// The nodes that compute the value from constants alone, in their order. None if they do not.
std::vector<const Node *> constantRecipeOf(const Graph &graph, ValueId value) {
  std::vector<const Node *> nodes{graph.producer(value)};
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    if (nodes[next] == nullptr || next == mostMaskOps || !nodes[next]->regions.empty() ||
        graph.type(nodes[next]->result()).elements() > largestEvaluatedMask)
      return {};
    for (const ValueId operand : nodes[next]->operands)
      if (!llvm::is_contained(nodes, graph.producer(operand)))
        nodes.push_back(graph.producer(operand));
  }
  llvm::sort(nodes, [](const Node *a, const Node *b) { return a->id.index < b->id.index; });
  return nodes;
}

/// The tensor's first slice along its first axis, if all slices equal that, or else all of it.
Tensor withoutRepeats(const Tensor &tensor) {
  Type type = tensor.type();
  if (type.rank() == 0 || type.elements() == 0)
    return tensor;
  const std::size_t slice = tensor.byteSize() / std::exchange(type.shape[0], 1);
  if (std::memcmp(tensor.bytes(), tensor.bytes() + slice, tensor.byteSize() - slice) != 0)
    return tensor;
  return readView(tensor, StridedView::box(tensor.type().shape, type.shape));
}

/// A tensor that broadcasts to the value, if that comes from constants alone. Elementwise ops work
/// on one row of a batch of equal ones, which keeps the time of a large mask in bounds.
std::optional<Tensor> valueOf(const Graph &graph, ValueId value) {
  llvm::DenseMap<std::uint32_t, Tensor> known;
  for (const Node *node : constantRecipeOf(graph, value)) {
    const bool isElementwise = opInfo(node->op).kind == OpKind::Elementwise;
    Tensors operands;
    Types types;
    for (const ValueId operand : node->operands) {
      const Tensor &own = known.find(operand.index)->second;
      const Shape &shape = graph.type(operand).shape;
      operands.push_back(isElementwise || node->op == Op::BroadcastTo
                             ? withoutRepeats(own)
                             : readView(own, StridedView::broadcast(own.type().shape, shape)));
      types.push_back(operands.back().type());
    }
    Operation operation = *node;
    if (node->op == Op::BroadcastTo && types[0].rank() == graph.type(node->result()).rank() &&
        types[0].rank() > 0) {
      Shape shape = graph.type(node->result()).shape;
      shape[0] = types[0].dim(0);
      operation.attrs.set({attr::shape, shape});
    }
    const Tensors results = evaluate(operation, operands, inferTypes(operation, types));
    for (const auto [result, tensor] : llvm::zip(node->results(), results))
      known.try_emplace(result.index, tensor);
  }
  return known.empty() ? std::nullopt : std::optional(known.find(value.index)->second);
}

/// Whether the bias is zero for the keys up to each query, and out of any score's reach after it.
bool isCausalMask(const Graph &graph, ValueId bias) {
  const std::optional<Tensor> mask =
      graph.type(bias).dtype == DType::Float32 ? valueOf(graph, bias) : std::nullopt;
  if (!mask ||
      IntsRef(mask->type().shape).take_back(2) != IntsRef(graph.type(bias).shape).take_back(2))
    return false;
  const Type &type = mask->type();
  const std::int64_t queries = type.dim(-2), keys = type.dim(-1);
  const auto *next = mask->data<float>();
  for (std::int64_t row = 0; row * keys < type.elements(); ++row)
    for (std::int64_t key = 0; key < keys; ++key, ++next)
      if (!(key <= row % queries ? *next == 0 : *next <= -1e30F))
        return false;
  return true;
}

/// The smallest tensor that broadcasts to the same elements as `x`.
Expr unbroadcast(Expr x, std::size_t &budget) {
  Builder &build = x.builder();
  const Node *producer = build.graph().producer(x);
  if (producer == nullptr || budget == 0)
    return x;
  --budget;
  const Node node = *producer;
  if (const Literal *literal = build.graph().constantOf(x))
    return literal->isSplat() && isFloat(x.dtype()) && x.rank() > 0 && x.type().elements() > 0
               ? build.scalar(x.dtype(), literal->doubleAt(0))
               : x;
  if (node.op == Op::BroadcastTo)
    return unbroadcast(build(node.operands[0]), budget);
  if (node.op != Op::Select && node.op != Op::Cast && node.op != Op::Add && node.op != Op::Sub &&
      node.op != Op::Mul && node.op != Op::LogicalAnd && node.op != Op::LogicalNot)
    return x;
  Values operands;
  for (const ValueId operand : node.operands)
    operands.push_back(unbroadcast(build(operand), budget));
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
        std::size_t budget = mostMaskOps;
        if (isNew && !(isWhole && isCausalMask(graph, bias)))
          known->second = unbroadcast(rewriter[bias], budget);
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
