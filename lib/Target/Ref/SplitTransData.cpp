// Splits each TransData that the device lacks into ones that it has.
//
// Between two formats other than the default, the way leads through the default. A format that
// converts only to and from HWCN is reached by a Transpose to HWCN and a TransData. A conversion or
// copy that still has no row runs on the AI CPU.
#include "Converter.h"
#include "Passes.h"
#include "Table/Kernel.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Math.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

Type inHwcn(const Type &type) {
  return type.with(Layout{Format::HWCN, false, type.layout.reshapeType});
}

/// The Transpose that puts a tensor's dims in the order of HWCN: (2,3,1,0) at rank 4.
Ints permutationToHwcn(const Type &hwcn) {
  constexpr std::array<int, 4> position{3, 2, 0, 1};
  const Ints axes = extendedAxes(hwcn);
  Ints perm = axisRange(0, hwcn.rank());
  llvm::sort(perm, [&](auto a, auto b) { return position[axes[a]] < position[axes[b]]; });
  return perm;
}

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
    const Type from = value.type();
    if (crossesDefault(from, to))
      return convert(convert(value, from.plain()), to);
    if (!crossesHwcn(from, to))
      return transData(value, to);
    if (from.layout.isDefault()) {
      const Type hwcn = inHwcn(to);
      return transData(reformat(transpose(value, permutationToHwcn(hwcn)), hwcn), to);
    }
    const Type hwcn = inHwcn(from);
    const Ints perm = permutationToHwcn(hwcn);
    Type transposed{from.dtype};
    for (const std::int64_t axis : perm)
      transposed.shape.push_back(from.dim(axis));
    return transpose(reformat(transData(value, hwcn), transposed), inversePermutation(perm));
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

} // namespace

void splitTransData(Graph &graph, const Context &context) {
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
  moveToAiCpuWithoutRow(graph, context, [](const Node &node) {
    return node.op == Op::TransData || node.op == Op::Transpose || node.op == Op::Cast ||
           node.op == Op::TensorMove;
  });
}

} // namespace gradfuse::target
