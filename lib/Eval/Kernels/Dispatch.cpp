#include "Kernels/Kernels.h"
#include "gradfuse/Tensor/Convert.h"
#include "gradfuse/Tensor/Strided.h"

namespace gradfuse::kernels {

Tensors run(const Call &call) {
  switch (call.op) {
  case Op::Constant:
    return {Tensor::of(call.attrs.get(attr::value))};
  case Op::Cast:
    return {convertDType(call[0], call.result().dtype)};
  case Op::TensorMove:
    return {call[0].clone()};
  case Op::StopGradient:
  case Op::Reshape:
  case Op::ExpandDims:
    return call.operands.vec();
  case Op::Broadcast:
  case Op::AllReduce:
    return call.operands.take_front(call.results.size()).vec();
  case Op::Assign:
  case Op::InplaceAssign:
    return {call.operands.back()};

  case Op::ReduceSum:
  case Op::ReduceMax:
  case Op::ReduceMin:
  case Op::ReduceProd:
    return {reduce(call)};
  case Op::Argmax:
  case Op::Argmin:
    return {argExtreme(call)};
  case Op::ElemAny:
    return {elemAny(call)};
  case Op::CumSum:
  case Op::CumProd:
    return {cumulate(call)};
  case Op::TopK:
    return topK(call);

  case Op::BroadcastTo:
    return {readView(call[0], StridedView::broadcast(call[0].shape(), call.result().shape))};
  case Op::Transpose:
    return {
        readView(call[0], StridedView::transposed(call[0].shape(), call.attrs.get(attr::perm)))};
  case Op::Tile:
    return {tile(call)};
  case Op::Concat:
    return {concat(call)};
  case Op::Split:
    return split(call);
  case Op::StridedSlice:
    return {stridedSlice(call)};
  case Op::StridedSliceGrad:
    return {stridedSliceGrad(call)};
  case Op::Pad:
    return {pad(call)};

  case Op::Gather:
    return {gather(call)};
  case Op::GatherD:
    return {gatherElements(call)};
  case Op::GatherNd:
    return {gatherNd(call)};
  case Op::UnsortedSegmentSum:
    return {segmentSum(call)};
  case Op::TensorScatterElements:
    return {scatterElements(call)};
  case Op::TensorScatterAdd:
  case Op::TensorScatterUpdate:
    return {scatterNd(call)};
  case Op::OneHot:
    return {oneHot(call)};

  case Op::MatMul:
  case Op::BatchMatMul:
    return {matMul(call)};

  case Op::MaxPool:
  case Op::MaxPool3D:
  case Op::MaxPoolWithArgmax:
    return maxPool(call);
  case Op::MaxPoolGrad:
  case Op::MaxPool3DGrad:
    return {maxPoolGrad(call)};
  case Op::AvgPool:
  case Op::AvgPool3D:
    return {avgPool(call)};
  case Op::AvgPoolGrad:
  case Op::AvgPool3DGrad:
    return {avgPoolGrad(call)};

  case Op::DropoutGenMask:
    return {dropoutMask(call)};
  default:
    return {convolutionForm(call.op) ? convolution(call) : elementwise(call)};
  }
}

} // namespace gradfuse::kernels
