// Splits each TransData that the device lacks into ones that it has.
//
// Between two formats other than the default, the way leads through the default. A format that
// converts only to and from HWCN is reached by a Transpose to HWCN and a TransData. A conversion or
// copy that still has no row runs on the AI CPU.
#include "Ascend.h"
#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/NodeRows.h"

#include "gradfuse/IR/DeviceShape.h"

namespace gradfuse::target::ascend {
namespace {

Expr transData(Expr value, const Type &type) {
  return createAs(value.builder(), {Op::TransData}, {value}, type);
}

class TransDataSplitter {
public:
  explicit TransDataSplitter(const OpTable &table) : table_(table) {}

  bool needsSplit(const Type &from, const Type &to) const {
    if (from.layout.lowered || to.layout.lowered)
      return false;
    return crossesDefault(from, to) || crossesHwcn(from, to);
  }

  Expr convert(Expr value, const Type &to) const {
    const Type &from = value.type();
    if (crossesDefault(from, to))
      return convert(convert(value, from.plain()), to);
    if (!crossesHwcn(from, to))
      return transData(value, to);
    const Layout hwcn{Format::HWCN, false,
                      (from.layout.isDefault() ? to : from).layout.reshapeType};
    return from.layout.isDefault()
               ? transData(transposeInto(value, {}, hwcn), to)
               : transposeInto(transData(value, from.with(hwcn)), {}, to.layout);
  }

private:
  /// Whether a pair exists does not depend on the dtype: the AI CPU takes the odd ones.
  bool hasPair(Format from, Format to) const {
    return hasTransData(table_, DType::Float16, from, to) ||
           hasTransData(table_, DType::Float32, from, to);
  }

  bool crossesDefault(const Type &from, const Type &to) const {
    return !from.layout.isDefault() && !to.layout.isDefault() &&
           (from.layout.format == to.layout.format ||
            !hasPair(from.layout.format, to.layout.format));
  }

  bool crossesHwcn(const Type &from, const Type &to) const {
    const Format source = from.layout.format, target = to.layout.format;
    if (from.rank() > 4 || hasPair(source, target))
      return false;
    return source == Format::Default ? isBlocked(target) && hasPair(Format::HWCN, target)
                                     : isBlocked(source) && hasPair(source, Format::HWCN);
  }

  const OpTable &table_;
};

/// A write-back stays a kernel of its own, so that the ref pairs show what it is.
void keepWriteBacksUnfused(Graph &graph) {
  ValueTable<bool> writesBack(graph);
  for (const Alias &alias : graph.aliases)
    writesBack[alias.value] = true;
  rewriteWhere(
      graph,
      [&](const Node &node) { return node.op == Op::TransData && writesBack[node.result()]; },
      [&](Rewriter &rewriter, const Node &node) {
        return rewriter.builder().createTyped({node.op, node.attrs.with({attr::skip, true})},
                                              idsOf(rewriter[node.operands]),
                                              graph.types(node.results()));
      });
}

} // namespace

void splitTransData(Graph &graph, const TargetContext &context) {
  const TransDataSplitter splitter(context.table());
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return node.op == Op::TransData &&
               splitter.needsSplit(graph.type(node.operands[0]), graph.type(node.result()));
      },
      [&](Rewriter &rewriter, const Node &node) {
        return Exprs{splitter.convert(rewriter[node.operands[0]], graph.type(node.result()))};
      });
  keepWriteBacksUnfused(graph);
  moveToAiCpuWithoutRow(graph, context, [](const Node &node) {
    return node.op == Op::TransData || node.op == Op::Transpose || node.op == Op::Cast ||
           node.op == Op::TensorMove;
  });
}

} // namespace gradfuse::target::ascend
