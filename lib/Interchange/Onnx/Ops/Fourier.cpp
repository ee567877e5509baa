// Fourier transforms, as matrix products. ONNX keeps the real and imaginary parts on a last axis,
// whose size is 1 for real numbers.
#include "Onnx/Ops/Families.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gradfuse::onnx {
namespace {

/// A longer transform is split into two shorter ones, where its length has factors.
constexpr std::int64_t longestProduct = 512;

struct Complex {
  template <class Change> Complex map(Change change) const {
    return {change(real), imaginary ? change(imaginary) : Expr()};
  }
  /// `multiply` multiplies two real tensors.
  template <class Multiply> Complex times(Complex other, Multiply multiply) const {
    const Complex product = other.map([&](Expr part) { return multiply(real, part); });
    if (!imaginary)
      return product;
    return {product.real - multiply(imaginary, other.imaginary),
            product.imaginary + multiply(imaginary, other.real)};
  }
  Expr joined() const { return stack({real, imaginary}, -1); }

  /// The imaginary part of a real tensor is null.
  Expr real, imaginary;
};

Complex partsOf(Expr x) {
  if (!isFloat(x.dtype()) || (x.dim(-1) != 1 && x.dim(-1) != 2))
    fail("the signal must be floats with a last dim of 1 or 2, but is {}", toString(x.type()));
  const Exprs parts = unstack(widenHalf(x), -1);
  return {parts[0], parts.size() > 1 ? parts[1] : Expr()};
}

class FourierTransform {
public:
  FourierTransform(Builder &build, DType dtype, bool isInverse)
      : build_(build), dtype_(widenHalf(dtype)), sign_(isInverse ? 1 : -1) {}

  /// The first `bins` sums along the last axis. The inverse is not divided by the length.
  Complex operator()(Complex x, std::int64_t bins) const {
    const std::int64_t length = tableSize({x.real.dim(-1)});
    auto outer = static_cast<std::int64_t>(std::sqrt(length));
    while (length % outer != 0)
      --outer;
    if (length <= longestProduct || outer == 1)
      return x.times(roots(length, length, bins), numpyMatMul);

    // Cooley and Tukey: transform the columns of an outer x inner matrix, turn, and then its rows.
    const std::int64_t inner = length / outer, rows = x.real.type().elements() / length;
    const auto swapped = [](Expr part) { return transpose(part, {0, 2, 1}); };
    const Complex columns = x.map([&](Expr part) {
      return swapped(reshape(part, {rows, outer, inner}));
    });
    const Complex turned =
        (*this)(columns, outer).times(roots(length, inner, outer), [](Expr a, Expr b) {
          return a * b;
        });
    Shape shape = x.real.shape();
    return (*this)(turned.map(swapped), inner).map([&](Expr part) {
      return slice(reshape(swapped(part), shape), -1, 0, bins);
    });
  }

private:
  /// The matrix of w^(row * column), where w is the root of unity of that order. It is gathered
  /// from one turn, so that the constants grow only with the length.
  Complex roots(std::int64_t order, std::int64_t rows, std::int64_t columns) const {
    std::vector<double> cosines(order), sines(order);
    for (std::int64_t power = 0; power < order; ++power) {
      const double angle = 2 * std::numbers::pi * power / order;
      // Exact zeros keep the first and the middle bin of a real signal real.
      const auto exact = [&](double x) { return 4 * power % order == 0 ? std::round(x) : x; };
      cosines[power] = exact(std::cos(angle));
      sines[power] = sign_ * exact(std::sin(angle));
    }
    const Expr powers = binary(Op::Mod, iota(build_, rows, 0, 2) * iota(build_, columns, 1, 2),
                               static_cast<double>(order));
    const auto gathered = [&](const std::vector<double> &turn) {
      return gather(build_.constant(Literal::ofDoubles(dtype_, {order}, turn)), powers, 0);
    };
    return {gathered(cosines), gathered(sines)};
  }

  Builder &build_;
  DType dtype_;
  double sign_;
};

/// Cuts the last axis, or fills it up with zeros.
Complex withLength(Complex x, std::int64_t length) {
  return x.map([&](Expr part) {
    Ints pads(2 * part.rank(), 0);
    pads.back() = std::max<std::int64_t>(length - part.dim(-1), 0);
    return slice(pad(part, pads), -1, 0, length);
  });
}

std::int64_t binsOf(Complex signal, bool isOneSided) {
  if (isOneSided && signal.imaginary)
    fail("onesided needs a real signal, but this one is complex");
  return isOneSided ? signal.real.dim(-1) / 2 + 1 : signal.real.dim(-1);
}

/// Doubles the bins that also stand for their mirror images, so that the real part of the inverse
/// transform is the whole signal.
Complex mirrored(Complex half, std::int64_t length) {
  std::vector<double> counts(tableSize({length / 2 + 1}), 2);
  counts.front() = 1;
  if (length % 2 == 0)
    counts.back() = 1;
  const Expr factors = half.real.builder().constant(
      Literal::ofDoubles(half.real.dtype(), {std::ssize(counts)}, counts));
  return withLength(half, std::ssize(counts)).map([&](Expr part) { return part * factors; });
}

Bindings importDFT(const NodeView &node) {
  const Expr input = node.inputOfRankAtLeast(0, 2);
  const std::int64_t axis = normalizeAxis(
      node.has(2) ? node.constantInteger(2) : node.integer("axis", node.opset() < 20 ? 1 : -2),
      input.rank());
  if (axis == input.rank() - 1)
    fail("the last axis holds the real and imaginary parts, and cannot be transformed");
  const bool isInverse = node.flag("inverse"), isOneSided = node.flag("onesided");
  const bool givesReals = isInverse && isOneSided;
  const std::int64_t natural = givesReals ? 2 * (input.dim(axis) - 1) : input.dim(axis);
  const std::int64_t length =
      requireSize("dft_length", node.has(1) ? node.constantInteger(1) : natural);

  Complex x = partsOf(moveAxis(input, axis, -2));
  x = withLength(givesReals ? mirrored(x, length) : x, length);
  const Complex sums = FourierTransform(node.builder(), input.dtype(),
                                        isInverse)(x, binsOf(x, isOneSided && !isInverse));
  const Expr y = givesReals ? unsqueeze(sums.real, -1) : sums.joined();
  return {cast(moveAxis(isInverse ? y / static_cast<double>(length) : y, -2, axis), input.dtype())};
}

Bindings importSTFT(const NodeView &node) {
  // PyTorch's exporters leave out the last axis of a real signal, and onnxruntime takes that.
  const Expr input = node.input(0).rank() == 2 ? unsqueeze(node.input(0), 2) : node.input(0, 3);
  const Expr window = node.has(2) ? widenHalf(node.input(2, 1)) : Expr();
  const std::int64_t step = requireSize("frame_step", node.constantInteger(1));
  const std::int64_t length =
      requireSize("frame_length",
                  node.has(3) ? node.constantInteger(3) : (window ? window.dim(0) : input.dim(1)));
  if (window && window.dim(0) != length)
    fail("the window has {} elements, but frame_length is {}", window.dim(0), length);
  if (length > input.dim(1))
    fail("the signal has {} samples, too few for a frame of {}", input.dim(1), length);

  Builder &build = node.builder();
  const Expr starts =
      iota(build, (input.dim(1) - length) / step + 1, 0, 2) * static_cast<double>(step);
  const Expr positions = starts + iota(build, length, 1, 2);
  const Complex frames = partsOf(input).map([&](Expr part) {
    return window ? gather(part, positions, 1) * window : gather(part, positions, 1);
  });
  const Complex sums = FourierTransform(build, input.dtype(),
                                        false)(frames, binsOf(frames, node.flag("onesided", true)));
  return {cast(sums.joined(), input.dtype())};
}

/// Triangles whose corners are evenly spaced in mels, and rounded down to bins.
Bindings importMelWeightMatrix(const NodeView &node) {
  const std::int64_t bands = requireSize("num_mel_bins", node.constantInteger(0));
  const std::int64_t length = requireSize("dft_length", node.constantInteger(1));
  const std::int64_t rate = requireSize("sample_rate", node.constantInteger(2));
  const std::int64_t bins = length / 2 + 1;
  std::vector<double> weights(tableSize({bins, bands}));
  const double lowest = std::log1p(node.constantReal(3) / 700);
  const double step = (std::log1p(node.constantReal(4) / 700) - lowest) / (bands + 2);
  const auto corner = [&](std::int64_t index) {
    const double hertz = 700 * std::expm1(lowest + step * index);
    // The lowest edge may lie on a bin, and must not fall below it on its way through the mels.
    const double bin =
        std::floor((length + 1) * (index == 0 ? node.constantReal(3) : hertz) / rate);
    if (!(bin >= 0 && bin < bins && step >= 0))
      fail("the edges must rise from 0 to at most half the sample rate, but are {} and {}",
           node.constantReal(3), node.constantReal(4));
    return static_cast<std::int64_t>(bin);
  };
  for (std::int64_t band = 0; band < bands; ++band) {
    const std::int64_t left = corner(band), peak = corner(band + 1), right = corner(band + 2);
    for (std::int64_t bin = left; bin < right; ++bin)
      weights[bin * bands + band] =
          bin < peak ? 1.0 * (bin - left) / (peak - left) : 1.0 * (right - bin) / (right - peak);
    weights[peak * bands + band] = 1;
  }
  const DType dtype = node.dtype("output_datatype", DType::Float32);
  return {node.builder().constant(Literal::ofDoubles(dtype, {bins, bands}, weights))};
}

} // namespace

OpRows fourierOps() {
  return {{"DFT", importDFT, Op::MatMul, {3, "axis inverse onesided"}},
          {"MelWeightMatrix", importMelWeightMatrix, Op::Constant, {5, "output_datatype"}},
          {"STFT", importSTFT, Op::MatMul, {4, "onesided"}}};
}

} // namespace gradfuse::onnx
