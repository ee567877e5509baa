#include "gradfuse/Tensor/Convert.h"

#include "ElementPlacement.h"
#include "Words.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Tensor/Elements.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse {
namespace {

bool isStoredRowMajor(const Type &type) {
  return type.layout.isRowMajor() || type.rank() == 0 || type.elements() == 0 ||
         (type.layout.format == Format::FractalNZ && type.rank() == 1);
}

/// The logical axes in the order that the extended shape has them. Only a reshape type such as
/// "CN" changes the order.
Ints extendedOrder(const Type &type) {
  const Ints axes = extendedAxes(type);
  Ints order = axisRange(0, type.rank());
  llvm::sort(order, [&](std::int64_t a, std::int64_t b) { return axes[a] < axes[b]; });
  return order;
}

Tensor unpackToPlain(const Tensor &device) {
  const Type &type = device.type();
  if (isStoredRowMajor(type))
    return device.viewAs(type.plain());
  const ElementPlacement placement = placementOf(type);
  Tensor extended(type.plain());
  withWordType(type.dtype, [&]<class Word>(Word) {
    const Word *from = device.data<Word>();
    Word *to = extended.data<Word>();
    for (const std::int64_t row : placement.rows)
      for (const std::int64_t column : placement.columns)
        *to++ = from[row + column];
  });
  const Ints order = extendedOrder(type);
  if (llvm::is_sorted(order))
    return extended;
  Tensor plain(type.plain());
  writeView(plain, StridedView::transposed(type.shape, order), extended);
  return plain;
}

Tensor packFromPlain(const Tensor &plain, const Type &type) {
  if (isStoredRowMajor(type))
    return plain.viewAs(type);
  Tensor device(type);
  const ElementPlacement placement = placementOf(type);
  const Ints order = extendedOrder(type);
  const Tensor extended =
      llvm::is_sorted(order) ? plain : readView(plain, StridedView::transposed(type.shape, order));
  withWordType(type.dtype, [&]<class Word>(Word) {
    const Word *from = extended.data<Word>();
    Word *to = device.data<Word>();
    for (const std::int64_t row : placement.rows)
      for (const std::int64_t column : placement.columns)
        to[row + column] = *from++;
  });
  return device;
}

/// What a layout rounds N and C up to; for FRACTAL_NZ, the last two axes.
std::array<std::int64_t, 2> blockWidths(const Layout &layout) {
  switch (layout.format) {
  case Format::NC1HWC0:
  case Format::NDC1HWC0:
  case Format::C1HWNCoC0:
    return {1, blockSize};
  case Format::NC1HWC0C04:
    return {1, 4};
  case Format::FractalZC04:
    return {blockSize, 4};
  case Format::FracZ:
  case Format::FractalZ3D:
  case Format::FractalNZ:
    if (layout.groups == 1)
      return {blockSize, blockSize};
    break;
  case Format::Default:
  case Format::NHWC:
  case Format::HWCN:
  case Format::FractalZnLstm:
    break;
  }
  return {1, 1};
}

} // namespace

Tensor convertLayout(const Tensor &tensor, const Layout &layout) {
  if (tensor.type().layout == layout)
    return tensor;
  if (tensor.type().elements() == 0)
    return Tensor(tensor.type().with(layout));
  return packFromPlain(unpackToPlain(tensor), tensor.type().with(layout));
}

Type paddedType(const Type &type) {
  if (isStoredRowMajor(type))
    return type;
  const Ints axes =
      type.layout.format == Format::FractalNZ ? axisRange(2 - type.rank(), 2) : extendedAxes(type);
  const std::array<std::int64_t, 2> widths = blockWidths(type.layout);
  Type padded = type;
  for (auto [size, axis] : llvm::zip(padded.shape, axes))
    if (axis == 0 || axis == 1)
      size = ceilDiv(size, widths[axis]) * widths[axis];
  return padded;
}

Type tiledFilterType(const Type &type) {
  const Shape device = deviceShape(type);
  const bool isDepthwise = type.layout.format == Format::C1HWNCoC0;
  ensure(type.rank() == 4 && (isDepthwise ? type.dim(0) == 1 : type.layout.format == Format::FracZ),
         "only a grouped or depthwise filter has tiles");
  const std::int64_t perTile = isDepthwise ? blockSize : groupsPerTile(type);
  const std::int64_t tiles = ceilDiv(isDepthwise ? type.dim(1) : type.layout.groups, perTile);
  const std::int64_t outputBlocks = isDepthwise ? 1 : device[1];
  const std::int64_t inputBlocks = isDepthwise ? 1 : ceilDiv(perTile * type.dim(1), blockSize);
  return {type.dtype,
          {tiles * outputBlocks * blockSize, inputBlocks * blockSize, type.dim(2), type.dim(3)},
          {.format = Format::FracZ, .groups = static_cast<std::int32_t>(tiles)}};
}

Tensor convertDType(const Tensor &tensor, DType dtype) {
  if (tensor.dtype() == dtype)
    return tensor;
  Tensor result(tensor.type().with(dtype));
  withWideType(tensor.dtype(), [&]<class Wide>(Wide) {
    std::array<Wide, chunkSize> chunk;
    for (std::int64_t done = 0; done < tensor.size(); done += chunkSize) {
      const std::int64_t count = std::min(chunkSize, tensor.size() - done);
      loadRun(tensor, {done, 1, count}, chunk.data());
      storeRun(result, done, llvm::ArrayRef<Wide>(chunk.data(), count));
    }
  });
  return result;
}

} // namespace gradfuse
