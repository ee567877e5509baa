// Matrix products and convolutions multiply whole blocks, so they sum over padding.
#include "Kernels/Kernels.h"
#include "Padded.h"
#include "gradfuse/Tensor/Convert.h"
#include "gradfuse/Tensor/Strided.h"

#include <algorithm>

namespace gradfuse {
namespace {

Tensor withAxisSize(const Tensor &tensor, std::int64_t axis, std::int64_t size) {
  Shape shape = tensor.shape();
  shape[normalizeAxis(axis, std::ssize(shape))] = size;
  return fitToShape(tensor, shape);
}

/// The filter's buffer as a filter in which every position is a weight.
std::optional<Type> wholeBlockFilter(const ConvolutionForm &form, std::int64_t groups,
                                     const Type &filter) {
  if (filter.elements() == 0)
    return std::nullopt;
  if (!form.isDepthwise && groups == 1 && filter.layout.groups == 1)
    return paddedType(filter);
  // The gradient of a tiled filter has only the blocks on the diagonal. The other positions would
  // join unrelated groups, and must stay zero under an optimizer.
  if (form.w == ConvolutionForm::result)
    return std::nullopt;
  const bool hasTiles =
      form.isDepthwise ? filter.layout.format == Format::C1HWNCoC0 : filter.layout.groups == groups;
  return hasTiles ? std::optional(tiledFilterType(filter)) : std::nullopt;
}

} // namespace

Tensor paddedMatMul(const Operation &operation, llvm::ArrayRef<Padded> operands, DType dtype) {
  const Type &a = operands[0].data.type(), &b = operands[1].data.type();
  const bool transposeA = operation.attrs.get(attr::transposeA);
  const bool transposeB = operation.attrs.get(attr::transposeB);
  const std::int64_t sharedOfA = transposeA ? -2 : -1, sharedOfB = transposeB ? -1 : -2;
  const std::int64_t depth = std::max(a.dim(sharedOfA), b.dim(sharedOfB));
  Type product{dtype,
               broadcastShapes(IntsRef(a.shape).drop_back(2), IntsRef(b.shape).drop_back(2))};
  product.shape.append({a.dim(transposeA ? -1 : -2), b.dim(transposeB ? -2 : -1)});
  Tensors arrays{withAxisSize(operands[0].data, sharedOfA, depth),
                 withAxisSize(operands[1].data, sharedOfB, depth)};
  if (operands.size() > 2)
    arrays.push_back(withAxisSize(operands[2].data, -1, product.dim(-1)));
  return kernels::matMul({operation.op, operation.attrs, arrays, product});
}

std::optional<Tensor> blockedConvolution(const Operation &operation,
                                         llvm::ArrayRef<Tensor> operands, const Type &result) {
  const std::optional<ConvolutionForm> form = convolutionForm(operation.op);
  if (!form)
    return std::nullopt;
  const auto typeAt = [&](std::size_t slot) {
    return slot == ConvolutionForm::result ? result : operands[slot].type();
  };
  const std::optional<Type> filter =
      wholeBlockFilter(*form, operation.attrs.getOr(attr::group, 1), typeAt(form->w));
  if (!filter)
    return std::nullopt;

  std::array<Shape, 3> shapes{typeAt(0).shape, typeAt(1).shape, result.shape};
  shapes[form->w] = filter->shape;
  shapes[form->x][1] = filter->dim(1) * filter->layout.groups;
  shapes[form->y][1] = filter->dim(0);
  Tensors arrays;
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    const Tensor device = slot == form->w ? operands[slot].viewAs(*filter) : operands[slot];
    arrays.push_back(fitToShape(Padded::unpack(device).data, shapes[slot]));
  }
  arrays.emplace_back(Type{result.dtype, shapes[ConvolutionForm::result]});
  kernels::convolve(*form, operation.attrs, filter->layout.groups, arrays);
  return Padded{arrays.back(), result.shape}.pack(result);
}

} // namespace gradfuse
