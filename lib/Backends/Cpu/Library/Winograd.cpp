#include "Library/Winograd.h"

#include "MODEL_internal.h"

namespace gradfuse::codegen {
namespace {

using loops::Array, loops::BufferId, loops::ConvolutionTensor;

/// The 4x4 tiles that cover a batch of images.
std::int64_t tilesOf(const Array &images) {
  return images.shape[0] * ceilDiv(images.shape[2], 4) * ceilDiv(images.shape[3], 4);
}

/// The floats that the transformed tiles and filters need; see gf_convolution_3x3.
std::int64_t workspaceElements(const loops::Convolution &convolution) {
  constexpr std::int64_t planeCount = 36;
  const std::int64_t inputs = convolution.x.shape[1], outputs = convolution.y.shape[1];
  const std::int64_t tiles =
      tilesOf(convolution.computed == ConvolutionTensor::X ? convolution.x : convolution.y);
  return planeCount *
         (tiles * (inputs + outputs) + inputs * outputs + 3 * std::int64_t{GF_PLANE_GAP});
}

/// The positions of [N, C, H, W] in a buffer that holds the channels last.
StridedView channelsLastView(IntsRef shape) {
  return StridedView::transposed({shape[0], shape[2], shape[3], shape[1]}, {0, 3, 1, 2});
}

} // namespace

bool suitsWinograd(const loops::Convolution &convolution) {
  constexpr std::int64_t channelUnit = 16, fewestTiles = 32, fewestPixelsOfTile = 8;
  const auto &[computed, x, w, y, window, groups] = convolution;
  const bool isPossible = x.dtype == DType::Float32 && groups == 1 && window.kernel == Ints{3, 3} &&
                          window.strides == Ints{1, 1} && window.dilations == Ints{1, 1} &&
                          x.shape[1] % channelUnit == 0 && y.shape[1] % channelUnit == 0;
  // The transforms pay only if there are many tiles, and those are at least half full.
  return isPossible && tilesOf(y) >= fewestTiles &&
         fewestPixelsOfTile * tilesOf(y) <= y.elements() / y.shape[1];
}

Array convolveByWinograd(loops::Arrays &arrays, const loops::Convolution &convolution) {
  const ConvolutionTensor computed = convolution.computed;
  const Array &result = convolution[computed];
  loops::LoweredKernel &kernel = arrays.kernel();
  const BufferId target = kernel.addBuffer(DType::Float32, result.elements());
  const BufferId workspace = kernel.addBuffer(DType::Float32, workspaceElements(convolution));
  const auto placeOf = [&](ConvolutionTensor tensor) -> loops::BufferView {
    const Array &array = convolution[tensor];
    if (tensor == ConvolutionTensor::W)
      return {tensor == computed ? target : arrays.inMemory(array), loops::denseView(array.shape)};
    return {tensor == computed ? target : arrays.inMemory(channelsLast(arrays, array)),
            channelsLastView(array.shape)};
  };
  kernel.addCall(target, loops::ConvolutionCall{.computed = computed,
                                                .x = placeOf(ConvolutionTensor::X),
                                                .w = placeOf(ConvolutionTensor::W),
                                                .y = placeOf(ConvolutionTensor::Y),
                                                .window = convolution.window,
                                                .groups = convolution.groups,
                                                .workspace = workspace});
  return arrays.view(arrays.load(target, result.elements()), placeOf(computed).view);
}

} // namespace gradfuse::codegen
