// A convolution whose group count exceeds 1 and equals both channel counts has kernels of its own,
// whose filter is [1,C,H,W] instead of [C,1,H,W]. The two have the same bytes.
#include "Ascend.h"

#include "gradfuse/IR/Math.h"

namespace gradfuse::target::ascend {
namespace {

bool isDepthwise(const Graph &graph, const Node &node) {
  if (node.op != Op::Conv2D && node.op != Op::Conv2DBackpropInput &&
      node.op != Op::Conv2DBackpropFilter)
    return false;
  const Type &filter =
      graph.type(node.op == Op::Conv2DBackpropFilter ? node.result() : node.operands[1]);
  const std::int64_t groups = node.attrs.getOr(attr::group, 1);
  // The depthwise kernels take one stride and one dilation for both axes.
  const auto isSquare = [&](const AttrKey<Ints> &key) {
    return node.attrs.get(key).front() == node.attrs.get(key).back();
  };
  return isSquare(attr::strides) && isSquare(attr::dilations) && groups > 1 &&
         filter.dim(0) == groups && filter.dim(1) == 1;
}

Shape swapChannelDims(Shape filter) {
  std::swap(filter[0], filter[1]);
  return filter;
}

Expr asDepthwise(Builder &build, const Node &node, Expr first, Expr second) {
  const Attrs attrs = node.attrs.without(attr::group);
  if (node.op == Op::Conv2DBackpropFilter) {
    const Shape &shape = attrs.get(attr::shape);
    return reshape(build.create(Op::DepthwiseConv2dNativeBackpropFilter, {second, first},
                                attrs.with({attr::shape, swapChannelDims(shape)})),
                   shape);
  }
  const Expr filter = reshape(second, swapChannelDims(second.shape()));
  return node.op == Op::Conv2D
             ? build.create(Op::DepthwiseConv2dNative, {first, filter}, attrs)
             : build.create(Op::DepthwiseConv2dNativeBackpropInput, {filter, first}, attrs);
}

} // namespace

void makeDepthwise(Graph &graph, const TargetContext & /*context*/) {
  rewriteWhere(
      graph, [&](const Node &node) { return isDepthwise(graph, node); },
      [](Rewriter &rewriter, const Node &node) {
        const Exprs operands = rewriter[node.operands];
        return Exprs{asDepthwise(rewriter.builder(), node, operands[0], operands[1])};
      });
}

} // namespace gradfuse::target::ascend
