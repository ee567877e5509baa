// Gives each random op a random stream of its own, and expands it. The mask is then a pure function
// of the step counter, so the backward pass and a resumed run both see the same one.
#include "TrainingStep.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::training {
namespace {

/// Whether the node is an Attention with dropout that has no stream yet.
bool dropsWeights(const Node &node) {
  return node.op == Op::Attention && node.attrs.has(attr::keepProb) &&
         !node.attrs.has(attr::stream);
}

bool drawsNumbers(const Graph &graph) {
  return anyNode(graph, [](const Node &node) { return isRandom(node.op) || dropsWeights(node); });
}

class DropoutLowering {
public:
  explicit DropoutLowering(std::int64_t seed) : seed_(seed) {}

  /// `step` is a value of the rewriter's new graph.
  Graph run(const Graph &graph, Rewriter &rewriter, Expr step) {
    for (const Node &node : graph.nodes()) {
      if (isRandom(node.op))
        expand(node, rewriter, step);
      else if (dropsWeights(node))
        passStepTo(node, rewriter, step);
      else if (llvm::any_of(node.regions, [](const Region &r) { return drawsNumbers(*r); }))
        passStepInto(node, rewriter, step);
      else
        rewriter.keep(node);
    }
    return rewriter.finish();
  }

private:
  Operation withNextStream(const Node &node) {
    Operation operation = node;
    operation.attrs.set({attr::seed, seed_}).set({attr::stream, streams_++});
    return operation;
  }

  void passStepTo(const Node &attention, Rewriter &rewriter, Expr step) {
    Values operands = idsOf(rewriter[attention.operands]);
    if (!isFloat(rewriter.builder().type(operands.back()).dtype))
      operands.pop_back();
    operands.push_back(step);
    rewriter.keep(attention, withNextStream(attention), operands);
  }

  void expand(const Node &node, Rewriter &rewriter, Expr step) {
    const Operation operation = withNextStream(node);
    Values operands =
        idsOf(rewriter[ValuesRef(node.operands).take_front(node.op == Op::Dropout ? 1 : 0)]);
    operands.push_back(step);
    const Graph expansion = expansionOf(operation, rewriter.builder().types(operands));
    rewriter.replace(node, idsOf(rewriter.at(node).inlineGraph(expansion, operands)));
  }

  /// A block sees only its parameters, so the step becomes the last of them.
  void passStepInto(const Node &node, Rewriter &rewriter, Expr step) {
    Operation operation = node;
    for (Region &region : operation.regions) {
      Rewriter inner(*region);
      Graph block = run(*region, inner, inner.builder().parameter({}, step.type()));
      if (node.op == Op::While && &region == &operation.regions.back()) {
        // 2^32 over the golden ratio, which keeps the trips far apart in the generator's 32 bits.
        constexpr double tripDistance = 0x9E3779B9;
        Builder build(block);
        block.outputs.push_back({build(block.parameters().back().value) + tripDistance});
      }
      region = std::make_shared<const Graph>(std::move(block));
    }
    Values operands = idsOf(rewriter[node.operands]);
    operands.push_back(step);
    const Values results = idsOf(rewriter.at(node).createAll(std::move(operation), operands));
    rewriter.replace(node, ValuesRef(results).take_front(node.resultCount));
  }

  std::int64_t seed_;
  std::int64_t streams_ = 0;
};

} // namespace
} // namespace gradfuse::training

namespace gradfuse {

void lowerDropouts(Graph &graph, std::int64_t seed, bool differsByRank) {
  if (!training::drawsNumbers(graph))
    return;
  Builder build(graph);
  training::Interface interface(build);
  const Type counter{DType::Int64, {}};
  const Expr step =
      interface.addParameter(std::string(randomStepName), counter, {.role = Role::State});
  build.create(Op::Assign, {step, step + 1});
  Expr rank;
  if (differsByRank)
    rank = interface.addParameter(std::string(rankInputName), counter,
                                  {.initial = Literal::splat(counter.dtype, {}, 0)});
  Rewriter rewriter(graph);
  Expr position = rewriter[step];
  if (rank) {
    // 2^32 times the fraction of the root of 2, which keeps the ranks far apart in 32 bits.
    constexpr double rankDistance = 0x6A09E667;
    position = position + rewriter[rank] * rankDistance;
  }
  graph = training::DropoutLowering(seed).run(graph, rewriter, position);
}

} // namespace gradfuse
