#include "Kernels/Arithmetic.h"
#include "Kernels/Kernels.h"
#include "Kernels/Taps.h"
#include "gradfuse/Tensor/Elements.h"

namespace gradfuse::kernels {
namespace {

Taps poolTaps(const Attrs &attrs, IntsRef input, IntsRef output) {
  return {Window(attrs, attrs.get(attr::kernelSize)), input, output};
}

/// For each output, the position of its window's first maximum in the channel. It is negative if
/// the window holds only padding.
template <class T>
std::vector<std::int64_t> findMaxima(const std::vector<T> &x, const Taps &taps,
                                     std::int64_t outputs) {
  std::vector<std::int64_t> maxima(outputs, Taps::padding);
  for (std::int64_t output = 0; output < outputs; ++output) {
    const T *channel = x.data() + output / taps.stops * taps.area;
    const std::int64_t stop = output % taps.stops;
    std::int64_t &best = maxima[output];
    for (std::int64_t cell = 0; cell < taps.cells; ++cell) {
      const std::int64_t tap = taps.at(cell, stop);
      if (tap >= 0 && (best < 0 || isAbove(channel[tap], channel[best])))
        best = tap;
    }
  }
  return maxima;
}

/// Calls visit(input, output, divisor) for each input that counts toward an average.
template <class Visit>
void forEachAveraged(const Attrs &attrs, IntsRef input, IntsRef output, Visit visit) {
  const Taps taps = poolTaps(attrs, input, output);
  const std::int64_t lowestCounted = attrs.get(attr::countIncludePad) ? Taps::padding : 0;
  std::vector<double> divisors(taps.stops);
  for (std::int64_t cell = 0; cell < taps.cells; ++cell)
    for (std::int64_t stop = 0; stop < taps.stops; ++stop)
      divisors[stop] += taps.at(cell, stop) >= lowestCounted ? 1 : 0;
  for (std::int64_t channel = 0; channel < input[0] * input[1]; ++channel)
    for (std::int64_t cell = 0; cell < taps.cells; ++cell)
      for (std::int64_t stop = 0; stop < taps.stops; ++stop)
        if (const std::int64_t tap = taps.at(cell, stop); tap >= 0)
          visit(channel * taps.area + tap, channel * taps.stops + stop, divisors[stop]);
}

} // namespace

Tensors maxPool(const Call &call) {
  const Taps taps = poolTaps(call.attrs, call[0].shape(), call.result().shape);
  return withWideType(call[0].dtype(), [&]<class T>(T) {
    const std::vector<T> x = valuesOf<T>(call[0]);
    const std::vector<std::int64_t> maxima = findMaxima(x, taps, call.result().elements());
    std::vector<T> y(maxima.size(), lowestValue<T>(call[0].dtype()));
    for (std::size_t output = 0; output < y.size(); ++output)
      if (maxima[output] >= 0)
        y[output] = x[output / taps.stops * taps.area + maxima[output]];
    Tensors results{tensorOf(call.result(), y)};
    if (call.op == Op::MaxPoolWithArgmax)
      results.push_back(tensorOf(call.results[1], maxima));
    return results;
  });
}

Tensor maxPoolGrad(const Call &call) {
  const Taps taps = poolTaps(call.attrs, call[0].shape(), call[2].shape());
  const std::vector<double> dy = valuesOf<double>(call[2]);
  const std::vector<std::int64_t> maxima = findMaxima(valuesOf<double>(call[0]), taps, dy.size());
  std::vector<double> dx(call[0].size());
  for (std::size_t output = 0; output < dy.size(); ++output)
    if (maxima[output] >= 0)
      dx[output / taps.stops * taps.area + maxima[output]] += dy[output];
  return tensorOf(call.result(), dx);
}

Tensor avgPool(const Call &call) {
  const std::vector<double> x = valuesOf<double>(call[0]);
  std::vector<double> y(call.result().elements());
  forEachAveraged(call.attrs, call[0].shape(), call.result().shape,
                  [&](std::int64_t input, std::int64_t output, double divisor) {
                    y[output] += x[input] / divisor;
                  });
  return tensorOf(call.result(), y);
}

Tensor avgPoolGrad(const Call &call) {
  const std::vector<double> dy = valuesOf<double>(call[0]);
  std::vector<double> dx(call.result().elements());
  forEachAveraged(call.attrs, call.result().shape, call[0].shape(),
                  [&](std::int64_t input, std::int64_t output, double divisor) {
                    dx[input] += dy[output] / divisor;
                  });
  return tensorOf(call.result(), dx);
}

} // namespace gradfuse::kernels
