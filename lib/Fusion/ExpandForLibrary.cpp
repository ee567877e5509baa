// Leaves only launches that their builder takes: operators that the vendor has, and fused kernels
// within AKG's rules. Everything else is rewritten, or becomes a launch for each primitive.
//
// Requires: a graph after the ref stage. Preserves: results and ref pairs.
#include "Lower/Lower.h"

#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Target/Converter.h"

namespace gradfuse {
namespace fusion {
namespace {

/// An expansion may hold an op that needs a rewrite, and a rewrite one that needs another.
constexpr int mostRounds = 5;

/// Copies a lowered body. Only the ops that know formats keep their labels.
Exprs inlinePrimitives(Builder &build, const Graph &body, llvm::ArrayRef<Expr> operands) {
  ValueTable<Expr> mapped(body);
  for (std::size_t index = 0; index < operands.size(); ++index)
    mapped[body.parameters()[index].value] = operands[index];
  for (const Node &node : body.nodes()) {
    const auto typeOf = [&](ValueId value) {
      return keepsItsLayout(node.op) ? body.type(value) : body.type(value).plain();
    };
    Values inputs;
    for (const ValueId operand : node.operands)
      inputs.push_back(target::reformat(mapped[operand], typeOf(operand)));
    mapped[node.result()] = target::createAs(build, node, inputs, typeOf(node.result()));
  }
  Exprs results;
  for (const Output &output : body.outputs)
    results.push_back(mapped[output.value]);
  return results;
}

Exprs expandToLaunches(Rewriter &rewriter, const Node &node, const Graph &body) {
  const Exprs operands = rewriter[node.operands];
  Exprs results = inlinePrimitives(rewriter.builder(), body, operands);
  for (std::size_t index = 0; index < results.size(); ++index)
    results[index] = target::reformat(results[index], rewriter.source().type(node.result(index)));
  for (const Ref &ref : node.refs()) {
    const Expr buffer = target::deviceView(operands[ref.operand]);
    Expr &result = results[ref.result];
    const Expr value = target::reformat(result, buffer.type());
    result =
        target::reformat(rewriter.builder().create(Op::Assign, {buffer, value}), result.type());
  }
  return results;
}

class LibraryExpander {
public:
  LibraryExpander(Graph &graph, const FusionOptions &options, bool judgesKernels)
      : graph_(graph), backend_(*options.backend), level_(options.level),
        judgesKernels_(judgesKernels), bodies_(graph) {}

  /// Returns whether the graph has changed.
  bool run() {
    bool changed = false;
    rewriteWhere(
        graph_, [&](const Node &node) { return needsWork(node); },
        [&](Rewriter &rewriter, const Node &node) {
          changed = true;
          return rewrite_ ? rewrite_(rewriter, node) : expandToLaunches(rewriter, node, *body_);
        });
    return changed;
  }

private:
  bool needsWork(const Node &node) {
    rewrite_ = nullptr;
    if (node.op == Op::Constant || isView(node) || (node.op == Op::Fused && !judgesKernels_))
      return false;
    if (node.op != Op::Fused) {
      if (backend_.library->callOf(graph_, node))
        return false;
      rewrite_ = backend_.library->rewriteOf(graph_, node);
      if (rewrite_ || !isComposite(node.op))
        return rewrite_ != nullptr;
    }
    const std::optional<Graph> &body = bodies_.get(node, [&] { return primitivesOf(node); });
    body_ = body ? &*body : nullptr;
    return body_ != nullptr;
  }

  std::optional<Graph> primitivesOf(const Node &node) const {
    if (node.op == Op::Fused && !judgeKernel(node, backend_.akg, backend_.facts).rejectsAt(level_))
      return std::nullopt;
    constexpr FusionRules anyPrimitive{
        [](const Operation &, llvm::ArrayRef<Type>) { return true; }};
    LoweredNode lowered = lowerNode(graph_, node, anyPrimitive);
    return lowered.refusal ? std::nullopt : std::optional(std::move(lowered.body));
  }

  Graph &graph_;
  const Backend &backend_;
  int level_;
  bool judgesKernels_;
  KindCache<std::optional<Graph>> bodies_;
  /// What becomes of the node that needsWork() has just seen.
  VendorLibrary::Rewrite rewrite_ = nullptr;
  const Graph *body_ = nullptr;
};

} // namespace
} // namespace fusion

void expandForLibrary(Graph &graph, const FusionOptions &options) {
  // A graph that skipped selection, as in a test of the scheduler, is on its way to no library.
  if (options.backend->library == nullptr || graph.header.stage < Stage::Select)
    return;
  transformBlocks(graph, [&](Graph &block) { expandForLibrary(block, options); });
  // No round makes a fused kernel, so only the first has to judge them.
  for (int round = 0; round < fusion::mostRounds; ++round)
    if (!fusion::LibraryExpander(graph, options, /*judgesKernels=*/round == 0).run())
      break;
}

} // namespace gradfuse
