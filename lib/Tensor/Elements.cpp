// The common dtypes get loops that the compiler can vectorize. The rest go element by element.
#include "gradfuse/Tensor/Elements.h"

#include "gradfuse/Support/Error.h"

#include <algorithm>
#include <type_traits>

namespace gradfuse {
namespace {

template <class Stored, class Wide> void widenRun(const Tensor &tensor, Run run, Wide *values) {
  const Stored *stored = tensor.data<Stored>() + run.offset;
  for (std::int64_t i = 0; i < run.count; ++i)
    values[i] = static_cast<Wide>(stored[i * run.stride]);
}

template <class Stored, class Wide> void narrowRun(llvm::ArrayRef<Wide> values, char *bytes) {
  std::transform(values.begin(), values.end(), reinterpret_cast<Stored *>(bytes),
                 [](Wide value) { return static_cast<Stored>(value); });
}

template <class Wide> Wide loadWide(DType dtype, const char *element) {
  if constexpr (std::is_floating_point_v<Wide>)
    return loadDouble(dtype, element);
  else
    return loadInteger(dtype, element);
}

} // namespace

template <class Wide> void loadRun(const Tensor &tensor, Run run, Wide *values) {
  const DType dtype = tensor.dtype();
  const auto width = static_cast<std::int64_t>(byteWidth(dtype));
  const char *first = tensor.bytes() + run.offset * width;
  if (run.stride == 0) {
    std::fill_n(values, run.count, loadWide<Wide>(dtype, first));
    return;
  }
  if constexpr (std::is_floating_point_v<Wide>) {
    if (dtype == DType::Float32)
      return widenRun<float>(tensor, run, values);
    if (dtype == DType::Float64)
      return widenRun<double>(tensor, run, values);
  }
  for (std::int64_t i = 0; i < run.count; ++i)
    values[i] = loadWide<Wide>(dtype, first + i * run.stride * width);
}

template <class Wide>
void storeRun(const Tensor &tensor, std::int64_t offset, llvm::ArrayRef<Wide> values) {
  ensure(offset + std::ssize(values) <= tensor.size(), "a run lies inside its tensor");
  const DType dtype = tensor.dtype();
  const std::size_t width = byteWidth(dtype);
  char *element = tensor.bytes() + offset * width;
  if (dtype == DType::Float32)
    return narrowRun<float>(values, element);
  if (dtype == DType::Float64)
    return narrowRun<double>(values, element);
  if (dtype == DType::Bool)
    return narrowRun<bool>(values, element);
  for (const Wide value : values) {
    if (isFloat(dtype) || std::is_floating_point_v<Wide>)
      storeDouble(dtype, element, static_cast<double>(value));
    else
      storeInteger(dtype, element, static_cast<std::int64_t>(value));
    element += width;
  }
}

template void loadRun(const Tensor &, Run, double *);
template void loadRun(const Tensor &, Run, std::int64_t *);
template void loadRun(const Tensor &, Run, std::uint64_t *);
template void storeRun(const Tensor &, std::int64_t, llvm::ArrayRef<double>);
template void storeRun(const Tensor &, std::int64_t, llvm::ArrayRef<std::int64_t>);
template void storeRun(const Tensor &, std::int64_t, llvm::ArrayRef<std::uint64_t>);

} // namespace gradfuse
