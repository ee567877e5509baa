// The windows of convolutions and pools, on arrays with the channels last: [N, spatial..., C].
#pragma once

#include "Lower/Arrays.h"
#include "gradfuse/IR/Window.h"

namespace gradfuse::codegen {

Array channelsLast(Arrays &arrays, const Array &x);
Array channelsFirst(Arrays &arrays, const Array &x);

class Windows {
public:
  /// The shapes are the logical ones, [N, C, spatial...], of the op's input and output.
  Windows(Arrays &arrays, Window window, IntsRef input, IntsRef output);

  /// Each window of `x`, as [N, stops..., cells..., C]. Outside `x` it holds `fill`.
  Array unfold(const Array &x, const Array &fill) const;
  /// The adjoint: adds each cell to the position that it stands for.
  Array fold(const Array &cells) const;

  /// The shape that unfold() gives.
  Shape unfoldedShape(std::int64_t batch, std::int64_t channels) const;
  /// [N, stops..., C] in a shape that broadcasts to the unfolded one, and back.
  Array perWindow(const Array &y) const;
  Array perStop(const Array &reduced) const;
  Ints cellAxes() const;

  const Window window;
  const Shape size, stops;

private:
  Shape paddedShape(std::int64_t batch, std::int64_t channels) const;
  StridedView interior(IntsRef padded) const;
  StridedView cellsOf(IntsRef padded) const;

  Arrays &arrays_;
};

} // namespace gradfuse::codegen
