// The calls of convolutions and pools.
#include "Library.h"

#include "gradfuse/Eval/Geometry.h"
#include "gradfuse/IR/Window.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target::mindspore {
namespace {

constexpr std::string_view explicitPads = "pad";

/// MindSpore lists both pads of each axis in turn: top, bottom, left, right.
Ints padList(const Window &window) {
  Ints pads;
  for (const auto [before, after] : llvm::zip(window.padBefore, window.padAfter))
    pads.append({before, after});
  return pads;
}

Ints withBatchAndChannel(Ints spatial) {
  spatial.insert(spatial.begin(), 2, 1);
  return spatial;
}

bool allAre(IntsRef values, std::int64_t wanted) {
  return llvm::count(values, wanted) == std::ssize(values);
}

/// Each gradient takes the shape of its result, and each in another place.
std::vector<OperatorCall::Argument> convolutionInputs(Op op, const Shape &result) {
  switch (op) {
  case Op::Conv2DBackpropInput:
  case Op::Conv2DBackpropFilter:
    return {operand(0), operand(1), result};
  case Op::Conv3DBackpropInput:
  case Op::Conv3DBackpropFilter:
    return {operand(1), operand(0), result};
  case Op::DepthwiseConv2dNativeBackpropInput:
    return {result, operand(0), operand(1)};
  case Op::DepthwiseConv2dNativeBackpropFilter:
    return {operand(0), result, operand(1)};
  default:
    return {operand(0), operand(1)};
  }
}

MaybeCall poolWithArgmaxCall(const Window &window) {
  const bool isFlat = window.kernel.size() == 2;
  OperatorCall call{isFlat ? "MaxPoolWithArgmaxV2" : "MaxPool3DWithArgmax",
                    {operand(0)},
                    {{isFlat ? "kernel_size" : "ksize", window.kernel},
                     {"strides", window.strides},
                     {"pads", window.padBefore},
                     {"dilation", window.dilations},
                     {"ceil_mode", window.ceilMode}}};
  return window.padBefore == window.padAfter ? MaybeCall(std::move(call)) : std::nullopt;
}

/// The two-dimensional pools have no explicit pads, and their gradient of an average wants x.
MaybeCall pool2DCall(const Node &node, const Window &window) {
  if (node.op == Op::AvgPoolGrad || window.ceilMode || !allAre(padList(window), 0) ||
      !allAre(window.dilations, 1))
    return std::nullopt;
  OperatorCall call{opName(node.op),
                    {operand(0)},
                    {{"kernel_size", window.kernel},
                     {"strides", window.strides},
                     {"pad_mode", std::string_view("VALID")}}};
  if (node.op == Op::MaxPoolGrad)
    call.inputs.insert(call.inputs.end(), {operand(1), operand(2)});
  return call;
}

OperatorCall pool3DCall(const Node &node, const Window &window, const Shape &result) {
  OperatorCall call{
      opName(node.op),
      {operand(0)},
      {{"kernel_size", window.kernel}, {"strides", window.strides}, {"pad_mode", explicitPads}}};
  const bool isMax = poolForm(node.op)->isMax;
  call.attrs.emplace_back(isMax                      ? "pad_list"
                          : node.op == Op::AvgPool3D ? "pad"
                                                     : "pads",
                          padList(window));
  if (node.op == Op::MaxPool3DGrad)
    call.inputs.insert(call.inputs.end(), {operand(1), operand(2)});
  else
    call.attrs.emplace_back("ceil_mode", window.ceilMode);
  if (!isMax)
    call.attrs.emplace_back("count_include_pad", node.attrs.get(attr::countIncludePad));
  if (node.op == Op::AvgPool3DGrad)
    call.inputs.insert(call.inputs.begin(), result);
  return call;
}

} // namespace

MaybeCall convolutionCall(const Graph &graph, const Node &node) {
  const ConvolutionForm form = *convolutionForm(node.op);
  const Shape &result = graph.type(node.result()).shape;
  const Shape &filter =
      form.w == ConvolutionForm::result ? result : graph.type(node.operands[form.w]).shape;
  const Window window(node.attrs, IntsRef(filter).drop_front(2));
  const bool isGradient = form.y != ConvolutionForm::result;
  const bool isOfFilter = form.w == ConvolutionForm::result;
  OperatorCall call{
      opName(node.op),
      convolutionInputs(node.op, result),
      {{form.isDepthwise ? "channel_multiplier" : "out_channel", filter[0]},
       {"kernel_size", window.kernel},
       {"pad_mode", explicitPads},
       {"pad", padList(window)},
       {"stride", window.strides},
       {"dilation", isOfFilter ? withBatchAndChannel(window.dilations) : window.dilations}}};
  if (!form.isDepthwise)
    call.attrs.emplace_back("group", node.attrs.get(attr::group));
  if (isGradient && window.kernel.size() == 2)
    call.attrs.emplace_back("pad_list", padList(window));
  return call;
}

bool fitsPool3D(const Node &node) {
  const Window window(node.attrs, node.attrs.get(attr::kernelSize));
  return allAre(window.dilations, 1) && !window.ceilMode && window.padBefore == window.padAfter &&
         llvm::all_of(llvm::zip(window.padBefore, window.kernel),
                      [](const auto &axis) { return 2 * std::get<0>(axis) <= std::get<1>(axis); });
}

MaybeCall poolCall(const Graph &graph, const Node &node) {
  const Window window(node.attrs, node.attrs.get(attr::kernelSize));
  if (node.op == Op::MaxPoolWithArgmax)
    return poolWithArgmaxCall(window);
  if (window.kernel.size() == 2)
    return pool2DCall(node, window);
  if (!fitsPool3D(node))
    return std::nullopt;
  return pool3DCall(node, window, graph.type(node.result()).shape);
}

} // namespace gradfuse::target::mindspore
