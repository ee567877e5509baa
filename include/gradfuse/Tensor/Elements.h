// Reads and writes many elements at once, in one of three wide types: double, std::int64_t and
// std::uint64_t. Code that computes is written for those, and so serves every dtype.
// Conversions are those of loadDouble and its siblings in IR/DType.h.
#pragma once

#include "gradfuse/Tensor/Strided.h"

#include <vector>

namespace gradfuse {

template <class Wide> void loadRun(const Tensor &tensor, Run run, Wide *values);

/// Writes `values` to consecutive positions of the buffer.
template <class Wide>
void storeRun(const Tensor &tensor, std::int64_t offset, llvm::ArrayRef<Wide> values);

/// The whole buffer, padding included.
template <class Wide> std::vector<Wide> valuesOf(const Tensor &tensor) {
  std::vector<Wide> values(tensor.size());
  loadRun(tensor, Run{0, 1, tensor.size()}, values.data());
  return values;
}

/// Takes a value for each position of the buffer.
template <class Wide> Tensor tensorOf(Type type, const std::vector<Wide> &values) {
  Tensor tensor(std::move(type));
  storeRun<Wide>(tensor, 0, values);
  return tensor;
}

/// Calls `work` with a zero of the wide type that holds every value of `dtype`.
template <class Work> decltype(auto) withWideType(DType dtype, Work &&work) {
  if (isFloat(dtype))
    return work(double{});
  if (dtype == DType::UInt64)
    return work(std::uint64_t{});
  return work(std::int64_t{});
}

/// How many wide values to hold at a time, so that they stay in the cache.
inline constexpr std::int64_t chunkSize = 512;

} // namespace gradfuse
