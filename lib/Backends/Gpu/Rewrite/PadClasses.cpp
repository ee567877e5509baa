// The logits become a slice of a wider product. That slice then sinks through the loss's gradient,
// until it reaches the products of the backward pass.
#include "Rewrite/Rewrites.h"

#include "Facts.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include <cmath>

namespace gradfuse::cuda {
namespace {

constexpr std::int64_t fewestClasses = 1024;

Expr paddedTo(Expr x, std::int64_t axis, std::int64_t size, double value = 0) {
  Ints pads(2 * x.rank(), 0);
  pads[x.rank() + axis] = size - x.dim(axis);
  return x.builder().create(Op::Pad, {x}, {{attr::pads, pads}, {attr::padValue, value}});
}

class ClassPadder {
public:
  explicit ClassPadder(const Graph &graph) : graph_(graph) {
    for (const Node &node : graph.nodes()) {
      if (node.op != Op::SparseSoftmaxCrossEntropyWithLogits)
        continue;
      const Type &logits = graph.type(node.operands[0]);
      const Node *product = graph.producer(behindViews(graph, node.operands[0]), Op::MatMul);
      if (product != nullptr && graph.type(product->result()).dim(1) == logits.dim(-1) &&
          logits.dim(-1) >= fewestClasses && logits.dim(-1) % alignedElements != 0)
        products_.insert(product);
    }
  }

  bool concerns(const Node &node) const {
    return products_.contains(&node) ||
           llvm::any_of(node.operands, [&](ValueId operand) { return wide_.count(operand.index); });
  }

  Exprs rewrite(Rewriter &rewriter, const Node &node) {
    Exprs in = rewriter[node.operands];
    Builder &build = rewriter.builder();
    if (products_.contains(&node))
      return widenProduct(node, in);
    const Wide first = wide_.lookup(node.operands[0].index);
    const Type &type = graph_.type(node.result());
    if (node.op == Op::MatMul)
      return multiplyWide(node, in);
    if (!first.value)
      return {};
    if (node.op == Op::Reshape && type.rank() > 0 && type.dim(-1) == in[0].dim(-1)) {
      Shape shape = type.shape;
      shape.back() = first.value.dim(-1);
      return narrowed(node, {reshape(first.value, shape), first.holdsLogits});
    }
    if (node.op == Op::SparseSoftmaxCrossEntropyWithLogits && first.holdsLogits) {
      const Expr result = build.createAll(node, {first.value, in[1]})[0];
      return node.attrs.get(attr::isGrad) ? narrowed(node, {result, false}) : Exprs{result};
    }
    if (node.op == Op::Mul && !first.holdsLogits && in[1].rank() == 0)
      return narrowed(node, {first.value * in[1], false});
    if (node.op == Op::ReduceSum &&
        !llvm::is_contained(node.attrs.get(attr::axes), in[0].rank() - 1))
      return {cut(build.createAll(node, {first.value})[0], type)};
    return {};
  }

private:
  /// A tensor with the new classes. They hold minus infinity in logits, and zero in a gradient.
  struct Wide {
    Expr value;
    bool holdsLogits = false;
  };

  static Expr cut(Expr x, const Type &type) {
    for (std::int64_t axis = 0; axis < type.rank(); ++axis)
      x = slice(x, axis, 0, type.dim(axis));
    return x;
  }

  Exprs narrowed(const Node &node, Wide wide) {
    wide_[node.result().index] = wide;
    return {cut(wide.value, graph_.type(node.result()))};
  }

  Exprs widenProduct(const Node &node, Exprs in) {
    Builder &build = in[0].builder();
    const Type &type = graph_.type(node.result());
    const std::int64_t classes = ceilDiv(type.dim(1), alignedElements) * alignedElements;
    in[1] = paddedTo(in[1], node.attrs.get(attr::transposeB) ? 0 : 1, classes);
    if (in.size() == 2)
      in.push_back(build.splat(type.dtype, {type.dim(1)}, 0));
    in[2] = paddedTo(in[2], 0, classes, -HUGE_VAL);
    return narrowed(node, {build.createAll(node, idsOf(in))[0], true});
  }

  Exprs multiplyWide(const Node &node, Exprs in) {
    const std::size_t side = wide_.count(node.operands[0].index) != 0 ? 0 : 1;
    const Wide wide = wide_.lookup(node.operands[side].index);
    if (in.size() > 2 || wide.holdsLogits)
      return {};
    const std::array<std::int64_t, 2> summedAxes{node.attrs.get(attr::transposeA) ? 0 : 1,
                                                 node.attrs.get(attr::transposeB) ? 1 : 0};
    in[side] = wide.value;
    if (summedAxes[side] == 1)
      in[1 - side] = paddedTo(in[1 - side], summedAxes[1 - side], wide.value.dim(1));
    return {cut(in[0].builder().createAll(node, idsOf(in))[0], graph_.type(node.result()))};
  }

  const Graph &graph_;
  llvm::DenseSet<const Node *> products_;
  /// By the index of the value in the old graph.
  llvm::DenseMap<std::uint32_t, Wide> wide_;
};

} // namespace

void padClasses(Graph &graph, const target::TargetContext &context) {
  if (context.options.precision != Precision::Bf16)
    return;
  ClassPadder padder(graph);
  rewriteWhere(
      graph, [&](const Node &node) { return padder.concerns(node); },
      [&](Rewriter &rewriter, const Node &node) { return padder.rewrite(rewriter, node); });
}

} // namespace gradfuse::cuda
