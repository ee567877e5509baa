// Convolutions: the classic ops, whose settings are attributes, and mint's, which are PyTorch's.
#include "Common/Convolutions.h"
#include "MindIR/Importers.h"
#include "MindIR/Ops/Windows.h"

namespace gradfuse::mindir {
namespace {

Expr withBias(const Call &call, Expr y) {
  return call.has(2) ? call.builder().create(Op::BiasAdd, {y, call.tensor(2, y.dtype())}) : y;
}

/// For an image and a filter of those shapes.
Attrs classicWindow(const Call &call, IntsRef image, IntsRef filter) {
  if (image.size() != filter.size() || image.size() < 4 || image.size() > 5)
    fail("the image {} and the filter {} must both have rank 4 or 5", toString(image),
         toString(filter));
  Sliding sliding(filter.drop_front(2));
  sliding.strides = call.attribute("strides", "stride").perAxis(sliding.rank(), 1);
  sliding.dilations = call.attribute("dilations", "dilation").perAxis(sliding.rank(), 1);
  applyPadding(sliding, call, paddingMode(call.attribute("pad_mode")), image.drop_front(2));
  return sliding.attrs().with(
      {attr::group, requireSize("group", call.attribute("group", "groups").integer(1))});
}

Value importClassicConv(const Call &call) {
  const auto [x, filter] = call.promoted();
  const Expr y = call.builder().create(call.mainOp(), {x, filter},
                                       classicWindow(call, x.shape(), filter.shape()));
  return withBias(call, y);
}

/// The filter is [multiplier, channels, height, width].
Value importDepthwiseConv(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 4), given = call.tensorOfRank(1, 4, 4);
  const Expr filter =
      reshape(moveAxis(given, 0, 1), {given.dim(0) * given.dim(1), 1, given.dim(2), given.dim(3)});
  return call.builder().create(
      Op::Conv2D, {x, filter},
      classicWindow(call, x.shape(), filter.shape()).with({attr::group, x.dim(1)}));
}

Expr backpropInput(const Call &call, Expr dy, Expr filter, const Shape &image) {
  return call.builder().create(
      call.mainOp(), {dy, filter},
      classicWindow(call, image, filter.shape()).with({attr::shape, image}));
}

/// The 3-D ops take their two tensors in the other order.
std::pair<Expr, Expr> gradientFirst(const Call &call) {
  return call.op().starts_with("Conv3D") ? call.promoted(1, 0) : call.promoted(0, 1);
}

Value importBackpropInput(const Call &call) {
  const auto [dy, filter] = gradientFirst(call);
  return backpropInput(call, dy, filter, call.setting(2, "input_sizes").shape());
}

Value importBackpropFilter(const Call &call) {
  const auto [dy, x] = gradientFirst(call);
  const Shape filter = call.setting(2, "filter_sizes").shape();
  return call.builder().create(call.mainOp(), {dy, x},
                               classicWindow(call, x.shape(), filter).with({attr::shape, filter}));
}

/// The shape of the image whose convolution has x's shape, with `extra` more on each axis.
Shape transposedShape(Expr x, Expr filter, const Sliding &sliding, std::int64_t groups,
                      IntsRef extra) {
  Shape shape{x.dim(0), elementCount({filter.dim(1), groups})};
  for (std::size_t axis = 0; axis < sliding.rank(); ++axis)
    shape.push_back(sliding.spreadSize(axis, spatialSize(x)[axis]) - sliding.padBefore[axis] -
                    sliding.padAfter[axis] + extra[axis]);
  return shape;
}

Value importConv3DTranspose(const Call &call) {
  const Expr x = call.tensorOfRank(0, 5, 5), filter = call.tensorOfRank(1, 5, 5);
  const std::string_view mode = paddingMode(call.attribute("pad_mode"));
  Sliding sliding(spatialSize(filter));
  sliding.strides = call.attribute("strides").perAxis(3, 1);
  sliding.dilations = call.attribute("dilations").perAxis(3, 1);
  Ints extra = call.attribute("output_padding").perAxis(3, 0);
  if (mode == "pad")
    applyPadding(sliding, call, mode, {});
  for (std::size_t axis = 0; mode != "pad" && axis < 3; ++axis) {
    const std::int64_t gap = sliding.strides[axis] - sliding.span(axis);
    extra[axis] = mode == "same" ? gap : std::max<std::int64_t>(gap, 0);
  }
  const std::int64_t groups = call.attribute("groups").integer(1);
  const Expr y = backpropInput(call, x, filter, transposedShape(x, filter, sliding, groups, extra));
  return withBias(call, y);
}

/// Where mint's ops have their settings. All start with x, weight, bias, stride and padding.
struct ConvSignature {
  std::size_t dilation, groups, outputPadding;
  bool transposed;
};

Value mintConvolution(const Call &call, ConvSignature at) {
  const Expr filter = call.tensorOfRank(1, 3, 5);
  const Expr given = call.tensorOfRank(0, filter.rank() - 1, filter.rank());
  const bool hasBatch = given.rank() == filter.rank();
  const Expr x = hasBatch ? given : unsqueeze(given, 0);
  Sliding sliding(spatialSize(filter));
  sliding.strides = call.setting(3, "stride").perAxis(sliding.rank(), 1);
  sliding.dilations = call.setting(at.dilation, "dilation").perAxis(sliding.rank(), 1);
  const Setting padding = call.setting(4, "padding");
  if (call.op().ends_with("Padding") || call.op().ends_with("Str"))
    applyPadding(sliding, call, paddingMode(padding), spatialSize(x));
  else
    sliding.padBefore = sliding.padAfter = padding.perAxis(sliding.rank(), 0);
  const std::int64_t groups = requireSize("groups", call.setting(at.groups, "groups").integer(1));

  const Expr bias = call.optionalTensor(2, x.dtype());
  const Expr result =
      at.transposed
          ? transposedConvolution(
                x, filter, bias, sliding, groups,
                call.setting(at.outputPadding, "output_padding").perAxis(sliding.rank(), 0))
          : convolution(x, filter, bias, sliding, groups);
  return hasBatch ? result : squeeze(result, 0);
}

} // namespace

OpRows convolutionOps() {
  return {
      {"Conv2D", importClassicConv, Op::Conv2D},
      {"DepthwiseConv2dNative", importDepthwiseConv, Op::Conv2D},
      {"Conv3D", importClassicConv, Op::Conv3D},
      {"Conv2DTranspose Conv2DBackpropInput", importBackpropInput, Op::Conv2DBackpropInput},
      {"Conv3DBackpropInput", importBackpropInput, Op::Conv3DBackpropInput},
      {"Conv2DBackpropFilter", importBackpropFilter, Op::Conv2DBackpropFilter},
      {"Conv3DBackpropFilter", importBackpropFilter, Op::Conv3DBackpropFilter},
      {"Conv3DTranspose", importConv3DTranspose, Op::Conv3DBackpropInput},
      {"Convolution ConvolutionStr",
       [](const Call &call) {
         return mintConvolution(call, {5, 8, 7, call.setting(6, "transposed").flag()});
       },
       Op::Conv2D},
      {"Conv1DExt Conv2DExt Conv3DExt Conv1DPadding Conv2DPadding Conv3DPadding",
       [](const Call &call) {
         return mintConvolution(call, {5, 6, 0, false});
       },
       Op::Conv2D},
      {"ConvTranspose2D",
       [](const Call &call) {
         return mintConvolution(call, {7, 6, 5, true});
       },
       Op::Conv2DBackpropInput},
  };
}

} // namespace gradfuse::mindir
