// On a device without TransData, a change of format is a Transpose, and a constant is stored in the
// format that its reader takes.
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/Passes.h"
#include "gradfuse/Tensor/Convert.h"

namespace gradfuse::target {

void convertByTranspose(Graph &graph, const TargetContext & /*context*/) {
  const auto isReordered = [&](ValueId value) {
    const Layout &layout = graph.type(value).layout;
    return !layout.lowered && !isBlocked(layout.format);
  };
  rewriteWhere(
      graph,
      [&](const Node &node) {
        if (const Literal *constant = graph.constantOf(node.result()))
          return !constant->isSplat() && graph.type(node.result()).layout.format == Format::NHWC &&
                 isReordered(node.result());
        return node.op == Op::TransData && isReordered(node.operands[0]) &&
               isReordered(node.result());
      },
      [&](Rewriter &rewriter, const Node &node) -> Exprs {
        const Type &type = graph.type(node.result());
        if (node.op == Op::TransData)
          return {transposeInto(rewriter[node.operands[0]], {}, type.layout)};
        const Tensor stored = convertLayout(Tensor::of(node.attrs.get(attr::value)), type.layout);
        const Literal buffer = stored.viewAs({type.dtype, deviceShape(type)}).literal();
        return {reformat(rewriter.builder().constant(buffer), type)};
      });
}

} // namespace gradfuse::target
