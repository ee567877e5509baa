#include "Data/Merge.h"

#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse {
namespace {

Literal valueOfExpr(Expr result) {
  Graph &graph = result.builder().graph();
  graph.outputs = {{result}};
  return evaluateGraph(graph, {}).front().literal();
}

} // namespace

void requireMergeable(const Adapter &adapter) {
  const bool isAtMostTransposed =
      adapter.steps.empty() || (adapter.steps.size() == 1 && adapter.steps[0].perm == Ints{1, 0});
  if (adapter.isQuantized && (adapter.type.rank() != 2 || !isAtMostTransposed))
    fail("--save-model cannot hold the adapter of {}, a quantized weight that the model reshapes; "
         "use --save-trained",
         quote(adapter.weight));
}

void mergeAdapter(const Adapter &adapter, OnnxSaveOptions &options) {
  const auto valueOf = [&](const std::string &name) -> Literal & {
    const auto found = options.weights.find(name);
    if (found == options.weights.end())
      fail("the folder lacks the weight {} of an adapter; compile it again", quote(name));
    return found->second;
  };
  Graph graph;
  Builder build(graph);
  const Expr a = build.constant(valueOf(adapter.nameOfA()));
  const Expr b = build.constant(valueOf(adapter.nameOfB())) * adapter.scale;
  const DType dtype = adapter.type.dtype;
  if (adapter.isQuantized) {
    const bool isTransposed = !adapter.steps.empty();
    const Literal left = valueOfExpr(cast(isTransposed ? transpose(a, {1, 0}) : b, dtype));
    const Literal right = valueOfExpr(cast(isTransposed ? transpose(b, {1, 0}) : a, dtype));
    options.adapters.push_back({adapter.weight, left, right});
    return;
  }

  Expr change = matMul(b, a);
  for (const Rearrangement &step : adapter.steps)
    change = transpose(reshape(change, step.shape), step.perm);
  change = reshape(change, adapter.type.shape);
  Literal &weight = valueOf(adapter.weight);
  if (adapter.isLookedUp)
    options.tables.emplace(adapter.weight, weight);
  weight = valueOfExpr(cast(widenHalf(build.constant(weight)) + change, dtype));
}

} // namespace gradfuse
