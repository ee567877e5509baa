#include "Budget/LaunchTime.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Plan/Plan.h"

#include <algorithm>

namespace gradfuse::budget {
namespace {

double elementsOf(const Type &type) { return static_cast<double>(type.elements()); }

double productsOfMatMul(const Graph &graph, const Node &node) {
  const Type &a = graph.type(node.operands[0]);
  const bool isTransposed = node.attrs.get(attr::transposeA);
  std::int64_t summed = a.dim(isTransposed ? -2 : -1);
  if (a.layout.lowered && a.layout.format == Format::FractalNZ)
    summed *= a.dim(isTransposed ? -3 : -4);
  return elementsOf(graph.type(node.result())) * static_cast<double>(summed);
}

/// Each element of the forward output meets the filter of its channel, in the gradients too.
double productsOfConvolution(const Graph &graph, const Node &node) {
  const ValueId first = node.operands[0], second = node.operands[1], result = node.result();
  std::pair outputAndFilter(result, second);
  if (node.op == Op::Conv2DBackpropInput || node.op == Op::Conv3DBackpropInput)
    outputAndFilter = {first, second};
  else if (node.op == Op::Conv2DBackpropFilter || node.op == Op::Conv3DBackpropFilter)
    outputAndFilter = {first, result};
  else if (node.op == Op::DepthwiseConv2dNativeBackpropInput)
    outputAndFilter = {second, first};
  else if (node.op == Op::DepthwiseConv2dNativeBackpropFilter)
    outputAndFilter = {second, result};
  const Type &output = graph.type(outputAndFilter.first);
  return elementsOf(output) * elementsOf(graph.type(outputAndFilter.second)) /
         static_cast<double>(std::max<std::int64_t>(output.dim(1), 1));
}

/// Attention is two products of this size, and its gradient five.
double productsOfAttention(const Graph &graph, const Node &node) {
  const bool isGradient = node.op == Op::AttentionGrad;
  const Type &keys = graph.type(isGradient ? node.result(1) : node.operands[1]);
  return (isGradient ? 5 : 2) * elementsOf(graph.type(node.result())) *
         static_cast<double>(keys.dim(-2));
}

/// The number of multiply-adds.
double productsOf(const Graph &graph, const Node &node) {
  if (node.op == Op::MatMul || node.op == Op::BatchMatMul)
    return productsOfMatMul(graph, node);
  if (opInfo(node.op).kind == OpKind::Contraction)
    return productsOfConvolution(graph, node);
  if (isAttention(node.op))
    return productsOfAttention(graph, node);
  double products = 0;
  if (node.op == Op::Fused)
    for (const Node &inner : node.regions.front()->nodes())
      products += productsOf(*node.regions.front(), inner);
  return products;
}

} // namespace

double secondsOf(const Graph &graph, const Node &node, const DeviceFacts &facts) {
  if (!isLaunch(node))
    return 0;
  double seconds = facts.launchSeconds + 2 * productsOf(graph, node) / facts.flopsPerSecond;
  for (const Values &values : {node.operands, node.results()})
    for (const ValueId value : values)
      seconds += static_cast<double>(deviceBytes(graph.type(value))) / facts.bytesPerSecond;
  if (node.op != Op::Fused)
    for (const Region &block : node.regions)
      seconds += secondsOf(*block, facts);
  return seconds;
}

double secondsOf(const Graph &graph, const DeviceFacts &facts) {
  double seconds = 0;
  for (const Node &node : graph.nodes())
    seconds += secondsOf(graph, node, facts);
  return seconds;
}

} // namespace gradfuse::budget
