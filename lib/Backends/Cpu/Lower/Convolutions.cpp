// Convolutions as matrix products of unfolded windows. Depthwise ones are plain loops, and large
// 3x3 ones go to the runtime.
#include "Lower/Lower.h"
#include "Lower/Windows.h"
#include "MODEL_internal.h"
#include "gradfuse/Eval/Geometry.h"

#include <fmt/core.h>

#include <array>

namespace gradfuse::codegen {
namespace {

/// y = x * w. Each method takes two of them, in their logical shapes, and gives the third.
class Convolution {
public:
  Convolution(Arrays &arrays, const Attrs &attrs, IntsRef x, IntsRef w, IntsRef y,
              std::int64_t groups)
      : arrays_(arrays), windows_(arrays, Window(attrs, w.drop_front(2)), x, y), batch_(x[0]),
        groups_(groups), inputs_(x[1] / groups), outputs_(y[1] / groups),
        cells_(elementCount(w.drop_front(2))), pixels_(batch_ * elementCount(y.drop_front(2))) {
    arrays.kernel().flops += 2.0 * static_cast<double>(pixels_) * elementCount(w);
  }

  Array forward(const Array &x, const Array &w) {
    if (suitsWinograd(x.dtype))
      return byWinograd('y', x, w, std::nullopt);
    Array y;
    if (isDepthwise()) {
      y = arrays_.reduce(Op::Add, arrays_.map(Op::Mul, {unfold(x), depthwiseFilter(w)}),
                         windows_.cellAxes());
    } else {
      const Array patches = patchRows(x);
      y = arrays_.transpose(batchProduct(arrays_, patches, swapped(filterRows(w))), {1, 0, 2});
    }
    return channelsFirst(arrays_, y.reshaped(joined({batch_, windows_.stops, groups_ * outputs_})));
  }

  Array inputGradient(const Array &dy, const Array &w) {
    if (suitsWinograd(w.dtype))
      return byWinograd('x', std::nullopt, w, dy);
    Array cells;
    if (isDepthwise()) {
      cells =
          arrays_.map(Op::Mul, {windows_.perWindow(channelsLast(arrays_, dy)), depthwiseFilter(w)});
    } else {
      const Array rows = outputRows(dy);
      const Array patches = batchProduct(arrays_, rows, filterRows(w));
      cells =
          arrays_.transpose(patches.reshaped({groups_, pixels_, cells_, inputs_}), {1, 2, 0, 3});
    }
    return channelsFirst(
        arrays_, windows_.fold(cells.reshaped(windows_.unfoldedShape(batch_, groups_ * inputs_))));
  }

  Array filterGradient(const Array &dy, const Array &x) {
    if (suitsWinograd(x.dtype))
      return byWinograd('w', x, std::nullopt, dy);
    if (isDepthwise()) {
      const Array terms =
          arrays_.map(Op::Mul, {unfold(x), windows_.perWindow(channelsLast(arrays_, dy))});
      return swapped(arrays_.reduce(Op::Add, terms.reshaped({pixels_, cells_, groups_}), 0));
    }
    const Array rows = outputRows(dy);
    const Array sums = batchProduct(arrays_, swapped(rows), patchRows(x));
    return swapped(sums.reshaped({groups_ * outputs_, cells_, inputs_}));
  }

private:
  bool isDepthwise() const { return groups_ > 1 && inputs_ == 1 && outputs_ == 1; }
  Array swapped(const Array &matrices) { return arrays_.transpose(matrices, {0, 2, 1}); }

  std::int64_t tilesOf(IntsRef size) const {
    return batch_ * ceilDiv(size[0], 4) * ceilDiv(size[1], 4);
  }

  /// The transforms pay only with many channels and tiles, and with tiles that are mostly full.
  bool suitsWinograd(DType dtype) const {
    constexpr std::int64_t channelUnit = 16, fewestTiles = 32;
    const Window &window = windows_.window;
    return dtype == DType::Float32 && groups_ == 1 && window.kernel == Ints{3, 3} &&
           window.strides == Ints{1, 1} && window.dilations == Ints{1, 1} &&
           inputs_ % channelUnit == 0 && outputs_ % channelUnit == 0 &&
           tilesOf(windows_.stops) >= fewestTiles && 8 * tilesOf(windows_.stops) <= pixels_;
  }

  /// Computes the one that is missing.
  Array byWinograd(char letter, const std::optional<Array> &x, const std::optional<Array> &w,
                   const std::optional<Array> &y) {
    constexpr std::int64_t planeCount = 36;
    const Shape &size = windows_.size, &stops = windows_.stops;
    const Shape shape = !x   ? joined({batch_, size, inputs_})
                        : !y ? joined({batch_, stops, outputs_})
                             : Shape{outputs_, inputs_, 3, 3};
    const BufferId result = arrays_.kernel().addBuffer(DType::Float32, elementCount(shape));
    const BufferId planes = arrays_.kernel().addBuffer(
        DType::Float32, planeCount * (tilesOf(x ? stops : size) * (inputs_ + outputs_) +
                                      inputs_ * outputs_ + 3 * std::int64_t{GF_PLANE_GAP}));
    std::vector<BufferId> reads{planes};
    const auto pointerTo = [&](const std::optional<Array> &operand, bool isImage) {
      if (!operand)
        return nameOf(result);
      return nameOf(reads.emplace_back(
          arrays_.inMemory(isImage ? channelsLast(arrays_, *operand) : *operand)));
    };
    const std::array pointers{pointerTo(x, true), pointerTo(w, false), pointerTo(y, true)};
    arrays_.call(
        result, reads,
        fmt::format("gf_convolve_3x3(context, &(gf_convolution_3x3){{'{}', {}, {}, {}, {}, "
                    "{}, {}, {}, {}, {}, {}, {}, {}, {}}});",
                    letter, pointers[0], pointers[1], pointers[2], nameOf(planes), batch_, inputs_,
                    outputs_, size[0], size[1], stops[0], stops[1], windows_.window.padBefore[0],
                    windows_.window.padBefore[1]));
    const Array computed = arrays_.load(result, shape);
    return w ? channelsFirst(arrays_, computed) : computed;
  }

  Array stored(const Array &x) {
    arrays_.inMemory(x);
    return x;
  }

  Array unfold(const Array &x) {
    return windows_.unfold(channelsLast(arrays_, x), arrays_.splat(x.dtype, {}, 0));
  }

  /// [cells..., C].
  Array depthwiseFilter(const Array &w) {
    return stored(swapped(w.reshaped({1, groups_, cells_})))
        .reshaped(joined({windows_.window.kernel, groups_}));
  }

  /// [groups, pixels, cells * inputs].
  Array patchRows(const Array &x) {
    const Array cells = unfold(x).reshaped({pixels_, cells_, groups_, inputs_});
    return stored(arrays_.transpose(cells, {2, 0, 1, 3}))
        .reshaped({groups_, pixels_, cells_ * inputs_});
  }

  /// [groups, outputs, cells * inputs].
  Array filterRows(const Array &w) {
    return stored(swapped(w.reshaped({groups_ * outputs_, inputs_, cells_})))
        .reshaped({groups_, outputs_, cells_ * inputs_});
  }

  /// [groups, pixels, outputs].
  Array outputRows(const Array &y) {
    const Array rows = stored(channelsLast(arrays_, y)).reshaped({pixels_, groups_, outputs_});
    return arrays_.transpose(rows, {1, 0, 2});
  }

  Arrays &arrays_;
  Windows windows_;
  std::int64_t batch_, groups_;
  /// The channels of one group.
  std::int64_t inputs_, outputs_;
  std::int64_t cells_, pixels_;
};

} // namespace

ArrayList lowerConvolution(Arrays &arrays, const Primitive &primitive) {
  const std::optional<ConvolutionForm> form = convolutionForm(primitive.op);
  if (!form)
    return {};
  const Type &type = primitive.result();
  if (primitive[0].elements() == 0 || primitive[1].elements() == 0 || type.elements() == 0)
    return {arrays.splat(type.dtype, type.shape, 0)};
  const DType dtype = productDType(primitive);
  const ArrayList all{
      arrays.cast(primitive[0], dtype), arrays.cast(primitive[1], dtype), {.shape = type.shape}};
  const Array &x = all[form->x], &w = all[form->w], &y = all[form->y];
  Convolution convolution(arrays, primitive.attrs, x.shape, w.shape, y.shape,
                          form->isDepthwise ? x.shape[1] : primitive.attrs.getOr(attr::group, 1));
  const Array result = form->y == ConvolutionForm::result   ? convolution.forward(x, w)
                       : form->x == ConvolutionForm::result ? convolution.inputGradient(y, w)
                                                            : convolution.filterGradient(y, x);
  return {arrays.cast(result, type.dtype).reshaped(type.shape)};
}

} // namespace gradfuse::codegen
