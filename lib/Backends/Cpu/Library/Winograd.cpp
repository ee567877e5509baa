#include "Library/Winograd.h"

#include "MODEL_internal.h"

namespace gradfuse::codegen {
namespace {

using loops::Array, loops::ConvolutionTensor;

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

} // namespace

bool suitsWinograd(const loops::Convolution &convolution) {
  constexpr std::int64_t channelUnit = 16, fewestTiles = 32, fewestPixelsOfTile = 8;
  const auto &[computed, x, w, y, window, groups] = convolution;
  const bool isPossible = groups == 1 && window.kernel == Ints{3, 3} &&
                          window.strides == Ints{1, 1} && window.dilations == Ints{1, 1} &&
                          x.shape[1] % channelUnit == 0 && y.shape[1] % channelUnit == 0;
  // The transforms pay only if there are many tiles, and those are at least half full.
  return isPossible && tilesOf(y) >= fewestTiles &&
         fewestPixelsOfTile * tilesOf(y) <= y.elements() / y.shape[1];
}

Array convolveByWinograd(loops::Arrays &arrays, const loops::Convolution &convolution) {
  return convolveByCall(arrays, convolution, DType::Float32, loops::ChannelsLast::InImages,
                        arrays.kernel().addBuffer(DType::Float32, workspaceElements(convolution)));
}

} // namespace gradfuse::codegen
