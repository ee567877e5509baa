// Arithmetic on the wide types of Tensor/Elements.h: integers wrap, and NaN wins comparisons.
#pragma once

#include "gradfuse/IR/DType.h"

#include <cmath>
#include <limits>
#include <type_traits>

namespace gradfuse::kernels {

/// The type in which sums and products of `T` cannot overflow.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;

inline constexpr auto plus = []<class T>(T a, T b) -> T { return Wrapping<T>(a) + Wrapping<T>(b); };
inline constexpr auto minus = []<class T>(T a, T b) -> T {
  return Wrapping<T>(a) - Wrapping<T>(b);
};
inline constexpr auto times = []<class T>(T a, T b) -> T {
  return Wrapping<T>(a) * Wrapping<T>(b);
};

/// Whether `a` displaces `b` as the maximum so far. A tie does not.
template <class T> bool isAbove(T a, T b) { return a > b || (std::isnan(a) && !std::isnan(b)); }
template <class T> bool isBelow(T a, T b) { return a < b || (std::isnan(a) && !std::isnan(b)); }

inline constexpr auto larger = []<class T>(T a, T b) { return isAbove(b, a) ? b : a; };
inline constexpr auto smaller = []<class T>(T a, T b) { return isBelow(b, a) ? b : a; };

template <class T> T highestValue(DType dtype) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::numeric_limits<T>::infinity();
  } else {
    const std::size_t bits = dtype == DType::Bool ? 1 : 8 * byteWidth(dtype) - !isUnsigned(dtype);
    return UINT64_MAX >> (64 - bits);
  }
}

template <class T> T lowestValue(DType dtype) {
  return dtype == DType::Bool || isUnsigned(dtype) ? 0 : -highestValue<T>(dtype) - 1;
}

} // namespace gradfuse::kernels
