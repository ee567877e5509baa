// Makes each in-place write reach the tensor that it was meant for.
//
// After selection, a kernel's operand may be a converted copy of a weight. The kernel overwrites
// that copy, so its result is converted back: moves are undone, then comes TransData, then Cast.
// The last of these is aliased to the origin, and the kernel's result to its direct operand. With
// nothing to convert, the result is aliased to the origin. A result that has an alias is left
// alone, and an AllReduce's is only aliased to its operand.
#include "Ref/Origins.h"
#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/Passes.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

Expr copyOf(Expr value) {
  return createAs(value.builder(), {Op::TensorMove}, {value}, value.type());
}

class WriteBack {
public:
  WriteBack(const Graph &graph, const Origins &origins, const Diagnostics &diagnostics)
      : graph_(graph), origins_(origins), diagnostics_(diagnostics), rewriter_(graph),
        converter_(rewriter_.builder()), aliased_(graph), writtenAgain_(graph) {
    for (const Alias &alias : graph.aliases)
      aliased_[alias.value] = true;
    for (const Node &node : llvm::reverse(graph.nodes())) {
      for (const Ref ref : origins.refsOf(node))
        writtenAgain_[node.operands[ref.operand]] |= !aliased_[node.result(ref.result)];
      if (Origins::leadsThrough(node))
        writtenAgain_[node.operands[0]] |= writtenAgain_[node.result()];
    }
  }

  Graph run() && {
    for (const Node &node : graph_.nodes()) {
      rewriter_.at(node);
      if (const Expr written = sameWriteBack(node))
        rewriter_.map(node.result(), written);
      else
        keep(node);
    }
    Graph result = rewriter_.finish();
    removeDeadNodes(result);
    return result;
  }

private:
  /// A user that needs the origin's format or type reads the write-back, and so comes after it.
  Expr sameWriteBack(const Node &node) {
    if (node.op != Op::TransData && node.op != Op::Cast)
      return {};
    return converter_.find(rewriter_[node.operands[0]], graph_.type(node.result()));
  }

  void keep(const Node &node) {
    Refs refs = origins_.refsOf(node);
    llvm::erase_if(refs, [&](Ref ref) { return aliased_[node.result(ref.result)]; });
    Values operands = idsOf(rewriter_[node.operands]);
    // A constant must have its value again in the next step.
    for (const Ref ref : refs)
      if (graph_.constantOf(origins_[node.operands[ref.operand]]) != nullptr)
        operands[ref.operand] = copyOf(rewriter_[node.operands[ref.operand]]);
    const Node &kernel = rewriter_.keep(node, node, operands);
    for (const Ref ref : refs) {
      if (node.op == Op::AllReduce)
        addAlias(kernel.result(ref.result), operands[ref.operand]);
      else
        writeBack(node, kernel, ref);
    }
  }

  void writeBack(const Node &node, const Node &kernel, Ref ref) {
    const ValueId operand = node.operands[ref.operand], origin = origins_[operand];
    const Expr result = rewriter_.builder()(kernel.result(ref.result));
    const ValueId direct = kernel.operands[ref.operand];
    if (graph_.parameterOf(origin) == nullptr)
      diagnostics_.warn(fmt::format("{} writes in place to operand {}, which is no parameter, so "
                                    "the new value is not kept for the next step",
                                    describe(node), ref.operand));
    const bool fits = sameType(result, direct);
    if (graph_.constantOf(origin) != nullptr || isLeftToLaterWrite(node, ref)) {
      if (fits)
        addAlias(result, direct);
      return;
    }
    if (fits && origins_.sharesBuffer(operand)) {
      addAlias(result, rewriter_[origin]);
      return;
    }
    ValueId last = behindViews(rewriter_.target(), inTypeOfOrigin(result, operand));
    if (last == result.id() && fits)
      last = copyOf(result);
    if (fits)
      addAlias(result, direct);
    addAlias(last, rewriter_[origin]);
  }

  /// In a long chain of writes and moves, undoing all moves for each write would be quadratic.
  bool isLeftToLaterWrite(const Node &node, Ref ref) const {
    constexpr std::size_t mostMovesUndoneInVain = 8;
    const ValueId operand = node.operands[ref.operand];
    const Move *move = origins_.lastMove(operand);
    return writtenAgain_[node.result(ref.result)] && !origins_.sharesBuffer(operand) &&
           move != nullptr && move->depth > mostMovesUndoneInVain;
  }

  /// An op-info file can ask for a result in another type or layout than its operand's.
  bool sameType(Expr result, ValueId operand) {
    return result.type() == rewriter_.builder().type(operand);
  }

  Expr inTypeOfOrigin(Expr value, ValueId operand) {
    for (const Move *move = origins_.lastMove(operand); move != nullptr;
         move = origins_.lastMove(move->source))
      value = undo(*move, converter_.toLayout(value, graph_.type(move->last->result()).layout));
    const Type &origin = graph_.type(origins_[operand]);
    return converter_.toDType(converter_.toLayout(value, origin.layout), origin.dtype);
  }

  Expr undo(const Move &move, Expr value) {
    const Type before = graph_.type(move.source).with(value.dtype());
    const Op op = move.last->op;
    Operation inverse{op == Op::ExpandDims ? Op::Reshape : op};
    if (op == Op::Transpose)
      inverse.attrs.set({attr::perm, inversePermutation(move.perm)});
    else
      inverse.attrs.set({attr::shape, before.shape});
    return createAs(rewriter_.builder(), inverse, {value}, before);
  }

  void addAlias(ValueId value, ValueId origin) {
    rewriter_.target().aliases.push_back({value, origin});
  }

  const Graph &graph_;
  const Origins &origins_;
  const Diagnostics &diagnostics_;
  Rewriter rewriter_;
  Converter converter_;
  ValueTable<bool> aliased_;
  /// Whether a later write is traced back through the value.
  ValueTable<bool> writtenAgain_;
};

} // namespace

void writeBackRefs(Graph &graph, const TargetContext &context) {
  const Origins origins(graph, context.table());
  if (llvm::any_of(graph.nodes(), [&](const Node &node) { return !origins.refsOf(node).empty(); }))
    graph = WriteBack(graph, origins, context.diagnostics).run();
}

} // namespace gradfuse::target
