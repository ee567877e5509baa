// The primitives on row-major tensors. Layouts, regions and composite ops are dealt with before.
#pragma once

#include "gradfuse/Eval/Geometry.h"
#include "gradfuse/Tensor/Tensor.h"

namespace gradfuse::kernels {

/// One use of a primitive. Its types agree with the op's type rule.
struct Call {
  Op op;
  const Attrs &attrs;
  llvm::ArrayRef<Tensor> operands;
  llvm::ArrayRef<Type> results;

  const Tensor &operator[](std::size_t index) const { return operands[index]; }
  const Type &result() const { return results.front(); }
};

inline Types typesOf(llvm::ArrayRef<Tensor> tensors) {
  Types types;
  for (const Tensor &tensor : tensors)
    types.push_back(tensor.type());
  return types;
}

/// Runs the kernel of `call.op`.
Tensors run(const Call &call);

Tensor elementwise(const Call &call);

Tensor reduce(const Call &call);
Tensor argExtreme(const Call &call);
Tensor elemAny(const Call &call);
Tensor cumulate(const Call &call);
Tensors topK(const Call &call);

Tensor tile(const Call &call);
Tensor concat(const Call &call);
Tensors split(const Call &call);
Tensor stridedSlice(const Call &call);
Tensor stridedSliceGrad(const Call &call);
Tensor pad(const Call &call);

Tensor gather(const Call &call);
Tensor gatherElements(const Call &call);
Tensor gatherNd(const Call &call);
Tensor segmentSum(const Call &call);
Tensor scatterElements(const Call &call);
Tensor scatterNd(const Call &call);
Tensor oneHot(const Call &call);

Tensor matMul(const Call &call);
Tensor convolution(const Call &call);
/// Takes the two operands and a zero-filled result, which it fills. The filter is
/// [out,C/groups,kernel...], in the depthwise forms too.
void convolve(const ConvolutionForm &form, const Attrs &attrs, std::int64_t groups,
              llvm::ArrayRef<Tensor> tensors);

Tensors maxPool(const Call &call);
Tensor maxPoolGrad(const Call &call);
Tensor avgPool(const Call &call);
Tensor avgPoolGrad(const Call &call);

Tensor dropoutMask(const Call &call);

} // namespace gradfuse::kernels
