#include "Onnx/Initializers.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

namespace gradfuse::onnx {
namespace {

using Fingerprint = std::array<std::uint64_t, 4>;

std::uint64_t bitsAt(const Literal &matrix, std::int64_t row, std::int64_t column) {
  return std::bit_cast<std::uint64_t>(matrix.doubleAt(row * matrix.type().dim(1) + column));
}

/// The same for a matrix and its transpose. It reads two elements.
Fingerprint fingerprintOf(const Literal &matrix) {
  const auto [shorter, longer] = std::minmax(matrix.type().shape[0], matrix.type().shape[1]);
  return {static_cast<std::uint64_t>(shorter), static_cast<std::uint64_t>(longer),
          bitsAt(matrix, shorter / 2, shorter / 2),
          bitsAt(matrix, matrix.type().dim(0) - 1, matrix.type().dim(1) - 1)};
}

/// Compares a grid of up to 8 x 8 elements. Matrices that repeat a few values, as those filled with
/// zeros or the identity do, are equal by chance.
bool sampleAgrees(const Literal &a, const Literal &b, bool transposed) {
  const std::int64_t rows = a.type().dim(0);
  const std::int64_t columns = a.type().dim(1);
  if (b.type().dim(transposed ? 1 : 0) != rows)
    return false;
  std::vector<std::uint64_t> seen;
  for (std::int64_t row = 0; row < rows; row += ceilDiv(rows, 8)) {
    for (std::int64_t column = 0; column < columns; column += ceilDiv(columns, 8)) {
      const std::uint64_t bits = bitsAt(a, row, column);
      if (bits != (transposed ? bitsAt(b, column, row) : bitsAt(b, row, column)))
        return false;
      if (!llvm::is_contained(seen, bits))
        seen.push_back(bits);
    }
  }
  return seen.size() > 2;
}

} // namespace

void warnOfTiedWeights(const StoredValues &stored, const Diagnostics &diagnostics) {
  constexpr int maxWarnings = 3;
  int pairs = 0;
  std::map<Fingerprint, const StoredValue *> firstSeen;
  for (const StoredValue &one : stored) {
    if (one.storage != Storage::TrainedWeight || one.value.type().rank() != 2)
      continue;
    const StoredValue &first = *firstSeen.try_emplace(fingerprintOf(one.value), &one).first->second;
    // Weights that share their bytes were stored once.
    if (first.value.bytes().data() == one.value.bytes().data())
      continue;
    // Where the exporter has noted their sources, warnOfLostParameters knows better.
    if (!first.otherNames.empty() || !one.otherNames.empty())
      continue;
    const bool isEqual = sampleAgrees(first.value, one.value, false);
    if ((isEqual || sampleAgrees(first.value, one.value, true)) && ++pairs <= maxWarnings)
      diagnostics.warn(fmt::format(
          "{} {} {}, like a tied weight that was stored twice; each copy gets its own part of the "
          "gradient, so --freeze both, or export without constant folding",
          quote(one.name), isEqual ? "equals" : "is the transpose of", quote(first.name)));
  }
  if (pairs > maxWarnings)
    diagnostics.warn(
        fmt::format("{} of weights may be tied", plural(pairs - maxWarnings, "more pair")));
}

} // namespace gradfuse::onnx
