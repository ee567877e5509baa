// Ops that copy elements between strided views.
#include "Kernels/Kernels.h"
#include "gradfuse/Tensor/Strided.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::kernels {
namespace {

StridedView sliceView(const Attrs &attrs, IntsRef whole, IntsRef part) {
  StridedView view = StridedView::box(whole, part, attrs.get(attr::begin));
  // A step may be huge where it is never taken.
  for (auto [stride, step, size] : llvm::zip(view.strides, attrs.get(attr::strides), part))
    stride *= size > 1 ? step : 0;
  return view;
}

} // namespace

Tensor tile(const Call &call) {
  const Shape &shape = call[0].shape();
  StridedView view;
  for (const auto [copies, size, stride] :
       llvm::zip(call.attrs.get(attr::multiples), shape, stridesOf(shape))) {
    view.shape.append({copies, size});
    view.strides.append({0, stride});
  }
  return readView(call[0], view);
}

Tensor concat(const Call &call) {
  const std::int64_t axis = call.attrs.get(attr::axis);
  Tensor whole(call.result());
  Ints corner(whole.shape().size(), 0);
  for (const Tensor &part : call.operands) {
    writeView(whole, StridedView::box(whole.shape(), part.shape(), corner), part);
    corner[axis] += part.shape()[axis];
  }
  return whole;
}

Tensors split(const Call &call) {
  const std::int64_t axis = call.attrs.get(attr::axis);
  const Tensor &whole = call[0];
  Tensors parts;
  Ints corner(whole.shape().size(), 0);
  for (const Type &part : call.results) {
    parts.push_back(readView(whole, StridedView::box(whole.shape(), part.shape, corner)));
    corner[axis] += part.shape[axis];
  }
  return parts;
}

Tensor stridedSlice(const Call &call) {
  if (call.result().elements() == 0)
    return Tensor(call.result());
  return readView(call[0], sliceView(call.attrs, call[0].shape(), call.result().shape));
}

Tensor stridedSliceGrad(const Call &call) {
  Tensor whole(call.result());
  if (call[0].size() > 0)
    writeView(whole, sliceView(call.attrs, whole.shape(), call[0].shape()), call[0]);
  return whole;
}

Tensor pad(const Call &call) {
  const Type &type = call.result();
  Tensor whole =
      Tensor::of(Literal::splat(type.dtype, type.shape, call.attrs.getOr(attr::padValue, 0.0)));
  const IntsRef before = IntsRef(call.attrs.get(attr::pads)).take_front(type.rank());
  writeView(whole, StridedView::box(type.shape, call[0].shape(), before), call[0]);
  return whole;
}

} // namespace gradfuse::kernels
