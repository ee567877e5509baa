// Formulas for the gradients of filters, and for convolutions that are depthwise or not of float32.
#include "Common/Building.h"
#include "Onnx/Export/Formulas.h"
#include "Onnx/Export/WindowTables.h"

namespace gradfuse::onnx::exporting {
namespace {

/// Both operands in the dtype that the sums have.
Exprs inTypeOfSums(Expr data, Expr filter, const Attrs &attrs) {
  const DType result = attrs.getOr(attr::dstType, data.dtype());
  const DType dtype = widenHalf(holdsAllValuesOf(result, data.dtype()) ? result : data.dtype());
  return {cast(data, dtype), cast(filter, dtype)};
}

WindowTables windowsOf(Expr filter, const Attrs &attrs, IntsRef image) {
  const Ints kernel(filter.shape().begin() + 2, filter.shape().end());
  return {filter.builder(), attrs.with({attr::kernelSize, kernel}), image};
}

/// [groups, outputs of a group, its inputs times the cells].
Expr matricesOf(Expr filter, std::int64_t groups) {
  return reshape(filter,
                 {groups, filter.dim(0) / groups, filter.type().elements() / filter.dim(0)});
}

/// onnxruntime convolves only float32. Other dtypes multiply the gathered windows by the filter.
Expr convolve(Expr data, Expr weights, const Attrs &attrs) {
  const Exprs in = inTypeOfSums(data, weights, attrs);
  const Expr x = in[0], filter = in[1];
  const Expr y = x.builder().create(x.rank() == 5 ? Op::Conv3D : Op::Conv2D, {x, filter},
                                    attrs.without(attr::dstType));
  if (x.dtype() == DType::Float32)
    return y;
  const Expr matrices = matricesOf(filter, attrs.get(attr::group));
  const Expr cells = transpose(windowsOf(filter, attrs, x.shape()).cellsOf(x), {0, 1, 3, 2});
  const Expr columns = reshape(cells, {x.dim(0), matrices.dim(0), matrices.dim(2), cells.dim(3)});
  return reshape(matMul(matrices, columns), y.shape());
}

Expr inputGradient(Expr gradient, Expr weights, const Attrs &attrs) {
  const Exprs in = inTypeOfSums(gradient, weights, attrs);
  const Expr dy = in[0], filter = in[1];
  if (dy.dtype() == DType::Float32)
    return dy.builder().create(dy.rank() == 5 ? Op::Conv3DBackpropInput : Op::Conv2DBackpropInput,
                               {dy, filter}, attrs.without(attr::dstType));
  const Shape &image = attrs.get(attr::shape);
  const WindowTables tables = windowsOf(filter, attrs, image);
  const std::int64_t windows = tables.places.dim(0), cells = tables.places.dim(1);
  const Expr matrices = matricesOf(filter, attrs.get(attr::group));
  const Expr columns = matMul(
      matrices, reshape(dy, {image[0], matrices.dim(0), matrices.dim(1), windows}), true, false);
  return tables.sumInto(
      image, transpose(reshape(columns, {image[0], image[1], cells, windows}), {0, 1, 3, 2}));
}

/// A convolution of x by dy in which batch and channels trade places, as do strides and dilations.
Expr filterGradient(Expr dy, Expr x, const Attrs &attrs, const Shape &filter) {
  using importing::moveAxis;
  const std::int64_t batch = x.dim(0), groups = attrs.get(attr::group), perGroup = filter[1];
  const Expr byGroup =
      reshape(x, {batch, groups, perGroup, elementCount(IntsRef(x.shape()).drop_front(2))});
  Shape images = x.shape();
  images[0] = perGroup;
  images[1] = groups * batch;
  const Expr sums = convolve(reshape(transpose(byGroup, {2, 1, 0, 3}), images), moveAxis(dy, 0, 1),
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
  const auto byChannel = [](Expr filter) { return reshape(filter, groupedFilter(filter.shape())); };
  switch (call.op) {
  case Op::Conv2D:
  case Op::Conv3D:
    return {convolve(in[0], in[1], call.attrs)};
  case Op::Conv2DBackpropInput:
  case Op::Conv3DBackpropInput:
    return {inputGradient(in[0], in[1], call.attrs)};
  case Op::Conv2DBackpropFilter:
  case Op::Conv3DBackpropFilter:
    return {filterGradient(in[0], in[1], call.attrs, shape)};
  case Op::DepthwiseConv2dNative:
    return {convolve(in[0], byChannel(in[1]), grouped())};
  case Op::DepthwiseConv2dNativeBackpropInput:
    return {inputGradient(in[1], byChannel(in[0]), grouped())};
  case Op::DepthwiseConv2dNativeBackpropFilter:
    return {reshape(filterGradient(in[1], in[0], grouped(), groupedFilter(shape)), shape)};
  default:
    return {};
  }
}

} // namespace gradfuse::onnx::exporting
