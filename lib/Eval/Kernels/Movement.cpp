// Ops that copy elements between strided views.
#include "Kernels/Kernels.h"
#include "gradfuse/Tensor/Strided.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::kernels {

Tensor tile(const Call &call) { return readView(call[0], tileView(call.attrs, call[0].shape())); }

Tensor concat(const Call &call) {
  Tensor whole(call.result());
  const std::vector<StridedView> views =
      partViews(call.attrs, whole.shape(), typesOf(call.operands));
  for (const auto [part, view] : llvm::zip(call.operands, views))
    writeView(whole, view, part);
  return whole;
}

Tensors split(const Call &call) {
  Tensors parts;
  for (const StridedView &view : partViews(call.attrs, call[0].shape(), call.results))
    parts.push_back(readView(call[0], view));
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
  writeView(whole, unpaddedView(call.attrs, type.shape, call[0].shape()), call[0]);
  return whole;
}

} // namespace gradfuse::kernels
