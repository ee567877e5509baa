// The matrix product behind MatMul and the convolutions.
#pragma once

#include "gradfuse/IR/Type.h"

#include <algorithm>
#include <array>
#include <vector>

namespace gradfuse::kernels {

template <class T> struct Matrix {
  static Matrix rowMajor(const T *data, std::int64_t rows, std::int64_t columns) {
    return {data, rows, columns, columns, 1};
  }
  Matrix transposed() const { return {data, columns, rows, columnStride, rowStride}; }

  const T *data;
  std::int64_t rows, columns, rowStride, columnStride;
};

/// Multiplies in tiles that fit the registers. Each sum runs in index order whatever the tiling,
/// and no term is skipped: zero times NaN is NaN. `T` is double, or std::uint64_t, which wraps.
template <class T> class Gemm {
public:
  /// Adds a * b to the row-major matrix `c`.
  void addProduct(const Matrix<T> &a, const Matrix<T> &b, T *c) {
    const std::int64_t depth = a.columns;
    packPanels(a, left_);
    packPanels(b.transposed(), right_);
    for (std::int64_t band = 0; band < a.rows; band += bandRows)
      for (std::int64_t column = 0; column < b.columns; column += side)
        for (std::int64_t row = band; row < std::min(band + bandRows, a.rows); row += side) {
          const Tile tile =
              multiplyPanels(left_.data() + row * depth, right_.data() + column * depth, depth);
          for (std::int64_t i = 0; i < std::min(side, a.rows - row); ++i)
            for (std::int64_t j = 0; j < std::min(side, b.columns - column); ++j)
              c[(row + i) * b.columns + column + j] += tile[i][j];
        }
  }

private:
  static constexpr std::int64_t side = 4;
  /// So many rows of `a` stay in the cache while all of `b` passes by.
  static constexpr std::int64_t bandRows = 32;
  using Tile = std::array<std::array<T, side>, side>;

  /// A panel is `side` rows, stored column by column.
  static void packPanels(const Matrix<T> &matrix, std::vector<T> &panels) {
    panels.assign(ceilDiv(matrix.rows, side) * side * matrix.columns, T{});
    for (std::int64_t row = 0; row < matrix.rows; ++row) {
      const std::int64_t start = row / side * side * matrix.columns + row % side;
      for (std::int64_t k = 0; k < matrix.columns; ++k)
        panels[start + k * side] = matrix.data[row * matrix.rowStride + k * matrix.columnStride];
    }
  }

  /// Spelled out, so that the sums stay in registers at any optimization level.
  static Tile multiplyPanels(const T *a, const T *b, std::int64_t depth) {
    T s00{}, s01{}, s02{}, s03{}, s10{}, s11{}, s12{}, s13{};
    T s20{}, s21{}, s22{}, s23{}, s30{}, s31{}, s32{}, s33{};
    for (; depth > 0; --depth, a += side, b += side) {
      const T a0 = a[0], a1 = a[1], a2 = a[2], a3 = a[3];
      const T b0 = b[0], b1 = b[1], b2 = b[2], b3 = b[3];
      s00 += a0 * b0, s01 += a0 * b1, s02 += a0 * b2, s03 += a0 * b3;
      s10 += a1 * b0, s11 += a1 * b1, s12 += a1 * b2, s13 += a1 * b3;
      s20 += a2 * b0, s21 += a2 * b1, s22 += a2 * b2, s23 += a2 * b3;
      s30 += a3 * b0, s31 += a3 * b1, s32 += a3 * b2, s33 += a3 * b3;
    }
    return {
        {{s00, s01, s02, s03}, {s10, s11, s12, s13}, {s20, s21, s22, s23}, {s30, s31, s32, s33}}};
  }

  std::vector<T> left_, right_;
};

} // namespace gradfuse::kernels
