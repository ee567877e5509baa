// The windows of convolutions and pools, on arrays with the channels last: [N, spatial..., C].
// A stop is a place at which the window stands, and a cell is a place inside the window.
#pragma once

#include "gradfuse/IR/Window.h"
#include "gradfuse/Loops/Arrays.h"

namespace gradfuse::loops {

class Windows {
public:
  /// `input` and `output` are the op's logical shapes, [N, C, spatial...].
  Windows(Arrays &arrays, Window window, IntsRef input, IntsRef output);

  /// Returns every window of `x`, as [N, stops..., cells..., C]. Cells outside `x` hold `fill`.
  Array unfold(const Array &x, const Array &fill) const;
  /// The adjoint of unfold(): adds each cell to the position that it covers.
  Array fold(const Array &cells) const;

  /// For each element of x, the elements of `y` [N, stops..., C] whose windows cover it. The result
  /// is [N, size..., windows..., C], and holds `fill` where there are fewer such windows.
  Array covering(const Array &y, const Array &fill) const;

  /// The shape that unfold() gives.
  Shape unfoldedShape(std::int64_t batch, std::int64_t channels) const;
  /// These reshape [N, stops..., C] so that it broadcasts to the unfolded shape, and back.
  Array perWindow(const Array &y) const;
  Array perStop(const Array &reduced) const;
  /// The axes of the unfolded shape that run over the cells.
  Ints cellAxes() const;

  const Window window;
  /// The spatial sizes of the input and of the output.
  const Shape size, stops;

private:
  /// For each spatial axis, where a result of fetch() reads, and whether it does so at all.
  struct Source {
    Array coordinate, exists;
  };
  /// Reads `x` at the coordinates, and gives `fill` where one of them does not exist.
  Array fetch(const Array &x, llvm::ArrayRef<Source> sources, const Array &fill) const;
  /// The sum of `start` and of the counters of two axes of `shape`, each times its step.
  Array counted(IntsRef shape, std::size_t axis, std::int64_t outerStep, std::int64_t innerStep,
                std::int64_t start) const;
  /// The elementwise op on `x` and a number.
  Array apply(Op op, const Array &x, std::int64_t number, std::optional<DType> dtype = {}) const;
  /// Clamps the coordinate to an axis of that size. It exists where that changes nothing.
  Source sourceAt(const Array &coordinate, std::int64_t size) const;

  Shape paddedShape(std::int64_t batch, std::int64_t channels) const;
  /// The positions in the padded array of the input, and of every cell of every window.
  StridedView interior(IntsRef padded) const;
  StridedView cellsOf(IntsRef padded) const;

  Arrays &arrays_;
};

} // namespace gradfuse::loops
