// Formulas for the gradients of filters, and for depthwise convolutions.
#include "Common/Building.h"
#include "Onnx/Export/Formulas.h"

namespace gradfuse::onnx::exporting {
namespace {

/// A convolution of x by dy in which batch and channels trade places, as do strides and dilations.
Expr filterGradient(Expr dy, Expr x, const Attrs &attrs, const Shape &filter) {
  using importing::moveAxis;
  const std::int64_t batch = x.dim(0), groups = attrs.get(attr::group), perGroup = filter[1];
  const Expr byGroup =
      reshape(x, {batch, groups, perGroup, elementCount(IntsRef(x.shape()).drop_front(2))});
  Shape images = x.shape();
  images[0] = perGroup;
  images[1] = groups * batch;
  const Expr sums =
      x.builder().create(x.rank() == 5 ? Op::Conv3D : Op::Conv2D,
                         {reshape(transpose(byGroup, {2, 1, 0, 3}), images), moveAxis(dy, 0, 1)},
                         attrs.without(attr::shape)
                             .with({attr::strides, attrs.get(attr::dilations)})
                             .with({attr::dilations, attrs.get(attr::strides)}));
  // What lies beyond the last window adds places that the filter does not have.
  Expr gradient = moveAxis(sums, 0, 1);
  for (std::int64_t axis = 2; axis < x.rank(); ++axis)
    gradient = slice(gradient, axis, 0, filter[axis]);
  return gradient;
}

/// From [1,C,H,W] to [C,1,H,W].
Shape groupedFilter(const Shape &depthwise) {
  return {depthwise[1], 1, depthwise[2], depthwise[3]};
}

} // namespace

Exprs convolutionFormula(const FormulaCall &call) {
  const Exprs &in = call.in;
  const Shape &shape = call.results.front().shape;
  const auto grouped = [&] { return call.attrs.with({attr::group, shape[1]}); };
  const auto byChannel = [&](Op op, Expr data, Expr filter) {
    return call.build.create(op, {data, reshape(filter, groupedFilter(filter.shape()))}, grouped());
  };
  switch (call.op) {
  case Op::Conv2DBackpropFilter:
  case Op::Conv3DBackpropFilter:
    return {filterGradient(in[0], in[1], call.attrs, shape)};
  case Op::DepthwiseConv2dNative:
    return {byChannel(Op::Conv2D, in[0], in[1])};
  case Op::DepthwiseConv2dNativeBackpropInput:
    return {byChannel(Op::Conv2DBackpropInput, in[1], in[0])};
  case Op::DepthwiseConv2dNativeBackpropFilter:
    return {reshape(filterGradient(in[1], in[0], grouped(), groupedFilter(shape)), shape)};
  default:
    return {};
  }
}

} // namespace gradfuse::onnx::exporting
