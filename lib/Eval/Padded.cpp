#include "Padded.h"

#include "Kernels/Kernels.h"
#include "gradfuse/Eval/Interpreter.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Tensor/Convert.h"
#include "gradfuse/Tensor/Strided.h"

#include <algorithm>

namespace gradfuse {
namespace {

/// For each axis of the broadcast operands, the largest size that one has with its padding.
Shape widestShape(llvm::ArrayRef<Padded> operands, IntsRef least) {
  Shape widest(least.begin(), least.end());
  for (const Padded &operand : operands)
    for (auto [size, own] : llvm::zip(llvm::reverse(widest), llvm::reverse(operand.data.shape())))
      size = size == 0 ? 0 : std::max(size, own);
  return widest;
}

/// Only an axis that holds one position broadcasts. One element among padding does not.
Tensor extendToBroadcast(const Tensor &operand, IntsRef widest) {
  Shape shape = operand.shape();
  for (auto [size, wide] : llvm::zip(llvm::reverse(shape), llvm::reverse(widest)))
    size = size == 1 ? 1 : wide;
  return fitToShape(operand, shape);
}

Tensor paddedElementwise(const Operation &operation, llvm::ArrayRef<Padded> operands,
                         const Type &result) {
  const Type padded{result.dtype, widestShape(operands, result.shape)};
  Tensors extended;
  for (const Padded &operand : operands)
    extended.push_back(extendToBroadcast(operand.data, padded.shape));
  return kernels::run({operation.op, operation.attrs, extended, padded}).front();
}

/// Padding survives where axes of size 1 only come and go, as in expansions that line up a
/// per-channel tensor with the data.
Tensor paddedReshape(const Padded &operand, const Type &result) {
  Shape kept = operand.shape, reshaped = result.shape;
  const auto isLong = [](std::int64_t size) { return size != 1; };
  const auto longAxes = [&](IntsRef shape) {
    return llvm::to_vector<4>(llvm::make_filter_range(shape, isLong));
  };
  if (longAxes(kept) == longAxes(reshaped)) {
    auto *target = reshaped.begin();
    for (auto [size, padded] : llvm::zip(kept, operand.data.shape()))
      if (isLong(size)) {
        target = std::find_if(target, reshaped.end(), isLong);
        *target++ = size = padded;
      }
  }
  return fitToShape(operand.data, kept).viewAs({result.dtype, reshaped});
}

Tensors runOnArrays(const Operation &operation, const Tensors &arrays,
                    llvm::ArrayRef<Type> results) {
  Tensors computed = kernels::run({operation.op, operation.attrs, arrays, results});
  for (auto [tensor, type] : llvm::zip(computed, results))
    tensor = tensor.viewAs(type);
  return computed;
}

/// For ops whose type rule takes the padded shapes as they are.
Tensors runOnPadding(const Operation &operation, const Tensors &arrays) {
  return runOnArrays(operation, arrays, inferTypes(operation, kernels::typesOf(arrays)));
}

/// The operands with their padding, and zeros to make them agree on all axes but `freeAxes`.
Tensors aligned(llvm::ArrayRef<Padded> operands, IntsRef freeAxes) {
  const Shape widest = widestShape(operands, operands[0].shape);
  Tensors arrays;
  for (const Padded &operand : operands) {
    Shape shape = widest;
    for (const std::int64_t axis : freeAxes)
      shape[axis] = operand.data.shape()[axis];
    arrays.push_back(fitToShape(operand.data, shape));
  }
  return arrays;
}

Tensors paddedPool(Operation operation, llvm::ArrayRef<Padded> operands) {
  const Tensors arrays = aligned(operands, axisRange(2, std::ssize(operands[0].shape)));
  if (operation.attrs.has(attr::shape)) {
    Shape shape = operation.attrs.get(attr::shape);
    std::copy_n(arrays[0].shape().begin(), 2, shape.begin());
    operation.attrs.set({attr::shape, shape});
  }
  return runOnPadding(operation, arrays);
}

/// Each result has its logical rank, and at least its logical size on every axis.
Tensors paddedPrimitive(const Operation &operation, llvm::ArrayRef<Padded> operands,
                        llvm::ArrayRef<Type> results) {
  const OpKind kind = opInfo(operation.op).kind;
  switch (operation.op) {
  case Op::Reshape:
  case Op::ExpandDims:
    return {paddedReshape(operands[0], results[0])};
  case Op::MatMul:
  case Op::BatchMatMul:
    return {paddedMatMul(operation, operands, results[0].dtype)};
  case Op::Concat:
    return runOnPadding(operation, aligned(operands, operation.attrs.get(attr::axis)));
  case Op::Transpose:
  case Op::Argmax:
  case Op::Argmin:
  case Op::ElemAny:
  case Op::CumSum:
  case Op::CumProd:
  case Op::TopK:
    return runOnPadding(operation, {operands[0].data});
  default:
    break;
  }
  if (kind == OpKind::Elementwise || operation.op == Op::BroadcastTo)
    return {paddedElementwise(operation, operands, results[0])};
  if (kind == OpKind::Reduction)
    return runOnPadding(operation, {operands[0].data});
  if (operation.attrs.has(attr::kernelSize))
    return paddedPool(operation, operands);
  // The rest address elements by their logical position, and never meet the padding.
  Tensors cropped;
  for (const Padded &operand : operands)
    cropped.push_back(fitToShape(operand.data, operand.shape));
  return runOnArrays(operation, cropped, results);
}

/// A composite op expands on the logical shapes, so that a mean divides by the true count.
std::vector<Padded> evaluatePadded(const Operation &operation, llvm::ArrayRef<Padded> operands,
                                   llvm::ArrayRef<Type> results) {
  if (isComposite(operation.op)) {
    Types types;
    for (const Padded &operand : operands)
      types.push_back({operand.data.dtype(), operand.shape});
    const Graph body = expansionOf(operation, types);
    return interpret(body, operands, body.outputValues(),
                     [&](const Node &node, llvm::ArrayRef<Padded> values) {
                       return evaluatePadded(node, values, body.types(node.results()));
                     });
  }
  const Tensors computed = paddedPrimitive(operation, operands, results);
  std::vector<Padded> padded;
  for (const auto [data, type] : llvm::zip(computed, results))
    padded.push_back({data, type.shape});
  return padded;
}

} // namespace

Padded Padded::unpack(const Tensor &device) {
  return {convertLayout(device.viewAs(paddedType(device.type())), {}), device.shape()};
}

Tensor Padded::pack(const Type &type) const {
  return convertLayout(fitToShape(data, paddedType(type).shape), type.layout).viewAs(type);
}

Tensors evaluateUnpacked(const Operation &operation, llvm::ArrayRef<Tensor> operands,
                         llvm::ArrayRef<Type> results) {
  if (std::optional<Tensor> convolved = blockedConvolution(operation, operands, results[0]))
    return {*convolved};
  std::vector<Padded> unpacked;
  for (const Tensor &operand : operands)
    unpacked.push_back(Padded::unpack(operand));
  Types plain;
  for (const Type &type : results)
    plain.push_back(type.plain());
  const std::vector<Padded> computed = evaluatePadded(operation, unpacked, plain);
  Tensors packed;
  for (const auto [value, type] : llvm::zip(computed, results))
    packed.push_back(value.pack(type));
  return packed;
}

} // namespace gradfuse
