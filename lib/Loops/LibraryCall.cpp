#include "gradfuse/Loops/LibraryCall.h"

namespace gradfuse::loops {
namespace {

struct OperandLister {
  using Buffers = llvm::SmallVector<BufferId>;

  Buffers operator()(const ProductCall &call) const {
    Buffers buffers{call.a.buffer, call.b.buffer};
    if (call.bias)
      buffers.push_back(*call.bias);
    return buffers;
  }

  Buffers operator()(const DropoutMaskCall &call) const { return {call.draw.step}; }
  Buffers operator()(const TopKCall &call) const { return {call.keys}; }
  Buffers operator()(const ScanCall &call) const { return {call.input}; }
  Buffers operator()(const EmptyAxisErrorCall & /*call*/) const { return {}; }

  Buffers operator()(const AttentionCall &call) const {
    Buffers buffers{call.queries.buffer, call.keys.buffer, call.values.buffer};
    if (call.bias)
      buffers.push_back(call.bias->buffer);
    if (call.dropout)
      buffers.push_back(call.dropout->step);
    if (call.backward)
      buffers.push_back(call.backward->dy.buffer);
    if (call.backward && call.sums)
      buffers.append({call.backward->y->buffer, *call.sums});
    if (call.workspace)
      buffers.push_back(*call.workspace);
    return buffers;
  }

  Buffers operator()(const ConvolutionCall &call) const {
    Buffers buffers;
    if (call.computed != ConvolutionTensor::X)
      buffers.push_back(call.x.buffer);
    if (call.computed != ConvolutionTensor::W)
      buffers.push_back(call.w.buffer);
    if (call.computed != ConvolutionTensor::Y)
      buffers.push_back(call.y.buffer);
    if (call.workspace)
      buffers.push_back(*call.workspace);
    return buffers;
  }
};

} // namespace

llvm::SmallVector<BufferId> operandsOf(const LibraryCall &call) {
  return std::visit(OperandLister{}, call);
}

} // namespace gradfuse::loops
