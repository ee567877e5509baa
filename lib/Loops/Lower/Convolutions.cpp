// Convolutions, and the two ways to compute any of them from unfolded windows.
#include "Lower/Families.h"
#include "Lower/Windows.h"
#include "gradfuse/Eval/Geometry.h"

namespace gradfuse::loops {
namespace {

/// Each method returns the tensor that the convolution computes, in its logical order.
class UnfoldedConvolution {
public:
  UnfoldedConvolution(Arrays &arrays, const Convolution &convolution)
      : arrays_(arrays), computed_(convolution.computed), x_(convolution.x), w_(convolution.w),
        y_(convolution.y), windows_(arrays, convolution.window, x_.shape, y_.shape),
        batch_(x_.shape[0]), groups_(convolution.groups), inputs_(x_.shape[1] / groups_),
        outputs_(y_.shape[1] / groups_), cells_(elementCount(convolution.window.kernel)),
        pixels_(batch_ * elementCount(windows_.stops)) {}

  Array byProducts(MatrixMultiplier multiply) {
    if (computed_ == ConvolutionTensor::Y) {
      const Array patches = patchRows();
      return asY(arrays_.transpose(multiply(arrays_, patches, swapped(filterRows())), {1, 0, 2}));
    }
    const Array rows = outputRows();
    if (computed_ == ConvolutionTensor::X) {
      const Array patches = multiply(arrays_, rows, filterRows());
      return foldIntoX(
          arrays_.transpose(patches.reshaped({groups_, pixels_, cells_, inputs_}), {1, 2, 0, 3}));
    }
    const Array sums = multiply(arrays_, swapped(rows), patchRows());
    return swapped(sums.reshaped({groups_ * outputs_, cells_, inputs_}));
  }

  Array depthwise() {
    if (computed_ == ConvolutionTensor::Y)
      return asY(arrays_.reduce(Op::Add, arrays_.map(Op::Mul, {unfoldedX(), depthwiseFilter()}),
                                windows_.cellAxes()));
    if (computed_ == ConvolutionTensor::X)
      return foldIntoX(arrays_.map(Op::Mul, {yPerWindow(), depthwiseFilter()}));
    const Array terms = arrays_.map(Op::Mul, {unfoldedX(), yPerWindow()});
    return swapped(arrays_.reduce(Op::Add, terms.reshaped({pixels_, cells_, groups_}), 0));
  }

private:
  Array swapped(const Array &matrices) { return arrays_.transpose(matrices, {0, 2, 1}); }

  Array stored(const Array &array) {
    arrays_.inMemory(array);
    return array;
  }

  /// Turns a result with the channels last into y.
  Array asY(const Array &sums) {
    return channelsFirst(arrays_,
                         sums.reshaped(joined({batch_, windows_.stops, groups_ * outputs_})));
  }

  /// Adds the gradient of each cell of each window to the element of x that the cell covers.
  Array foldIntoX(const Array &cells) {
    return channelsFirst(
        arrays_, windows_.fold(cells.reshaped(windows_.unfoldedShape(batch_, groups_ * inputs_))));
  }

  Array unfoldedX() {
    return windows_.unfold(channelsLast(arrays_, x_), arrays_.splat(x_.dtype, {}, 0));
  }

  Array yPerWindow() { return windows_.perWindow(channelsLast(arrays_, y_)); }

  /// The filter as [cells..., channels].
  Array depthwiseFilter() {
    return stored(swapped(w_.reshaped({1, groups_, cells_})))
        .reshaped(joined({windows_.window.kernel, groups_}));
  }

  /// The windows of x as [groups, pixels, cells * inputs].
  Array patchRows() {
    const Array cells = unfoldedX().reshaped({pixels_, cells_, groups_, inputs_});
    return stored(arrays_.transpose(cells, {2, 0, 1, 3}))
        .reshaped({groups_, pixels_, cells_ * inputs_});
  }

  /// The filter as [groups, outputs, cells * inputs].
  Array filterRows() {
    return stored(swapped(w_.reshaped({groups_ * outputs_, inputs_, cells_})))
        .reshaped({groups_, outputs_, cells_ * inputs_});
  }

  /// The gradient of y as [groups, pixels, outputs].
  Array outputRows() {
    const Array rows = stored(channelsLast(arrays_, y_)).reshaped({pixels_, groups_, outputs_});
    return arrays_.transpose(rows, {1, 0, 2});
  }

  Arrays &arrays_;
  ConvolutionTensor computed_;
  const Array &x_, &w_, &y_;
  Windows windows_;
  std::int64_t batch_, groups_;
  /// The input and output channels of one group.
  std::int64_t inputs_, outputs_;
  /// The cells of one window, and the windows of the whole batch.
  std::int64_t cells_, pixels_;
};

/// The positions of [N, C, spatial...] in a buffer that holds the channels last.
StridedView channelsLastView(IntsRef shape) {
  const std::int64_t last = std::ssize(shape) - 1;
  return StridedView::transposed(joined({shape[0], shape.drop_front(2), shape[1]}),
                                 joined({{0, last}, axisRange(1, last)}));
}

} // namespace

Convolution withFactorsAs(Arrays &arrays, Convolution convolution, DType dtype) {
  for (Array *tensor : {&convolution.x, &convolution.w, &convolution.y}) {
    if (tensor == &convolution[convolution.computed])
      tensor->dtype = widenHalf(dtype);
    else
      *tensor = arrays.cast(*tensor, dtype);
  }
  return convolution;
}

Array convolveByCall(Arrays &arrays, const Convolution &convolution, DType dtype,
                     ChannelsLast layout, std::optional<BufferId> workspace) {
  const ConvolutionTensor computed = convolution.computed;
  const std::int64_t elements = convolution[computed].elements();
  const BufferId target = arrays.kernel().addBuffer(dtype, elements);
  const auto placeOf = [&](ConvolutionTensor tensor) -> BufferView {
    const Array &array = convolution[tensor];
    if (tensor == ConvolutionTensor::W && layout == ChannelsLast::InImages)
      return {tensor == computed ? target : arrays.inMemory(array), denseView(array.shape)};
    return {tensor == computed ? target : arrays.inMemory(channelsLast(arrays, array)),
            channelsLastView(array.shape)};
  };
  arrays.kernel().addCall(target, ConvolutionCall{.computed = computed,
                                                  .x = placeOf(ConvolutionTensor::X),
                                                  .w = placeOf(ConvolutionTensor::W),
                                                  .y = placeOf(ConvolutionTensor::Y),
                                                  .window = convolution.window,
                                                  .groups = convolution.groups,
                                                  .workspace = workspace});
  return arrays.view(arrays.load(target, elements), placeOf(computed).view);
}

Array convolveByProducts(Arrays &arrays, const Convolution &convolution,
                         MatrixMultiplier multiply) {
  return UnfoldedConvolution(arrays, convolution).byProducts(multiply);
}

Array convolveDepthwise(Arrays &arrays, const Convolution &convolution) {
  return UnfoldedConvolution(arrays, convolution).depthwise();
}

Array lowerConvolution(Arrays &arrays, const ArrayOp &primitive, const Library &library) {
  const Type &type = primitive.result();
  if (primitive[0].elements() == 0 || primitive[1].elements() == 0 || type.elements() == 0)
    return arrays.splat(type.dtype, type.shape, 0);
  const ConvolutionForm form = *convolutionForm(primitive.op);
  const ArrayList all{primitive[0], primitive[1], {.dtype = type.dtype, .shape = type.shape}};
  const Array &x = all[form.x], &w = all[form.w], &y = all[form.y];
  const std::int64_t groups = form.isDepthwise ? x.shape[1] : primitive.attrs.getOr(attr::group, 1);
  const IntsRef cells = IntsRef(w.shape).drop_front(2);
  const Convolution convolution{.computed = form.y == ConvolutionForm::result ? ConvolutionTensor::Y
                                            : form.x == ConvolutionForm::result
                                                ? ConvolutionTensor::X
                                                : ConvolutionTensor::W,
                                .x = x,
                                .w = w.reshaped(joined({{y.shape[1], x.shape[1] / groups}, cells})),
                                .y = y,
                                .window = Window(primitive.attrs, cells),
                                .groups = groups};
  const std::int64_t pixels = y.elements() / y.shape[1];
  arrays.kernel().productFlops += 2.0 * static_cast<double>(pixels) * w.elements();
  return library.convolve(arrays, convolution).reshaped(type.shape);
}

} // namespace gradfuse::loops
