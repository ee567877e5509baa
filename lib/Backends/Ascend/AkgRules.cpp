// What AKG takes in a kernel for the process `aicore`.
#include "Ascend.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Target/FormatRules.h"

namespace gradfuse::target::ascend {
namespace {

bool convertsFractals(const Attrs &attrs, const Type &from) {
  if (!attrs.has(attr::shape) || (from.dtype != DType::Float16 && from.dtype != DType::Float32))
    return false;
  const auto blocks = [&](const Shape &plain, const Shape &blocked) {
    return plain.size() >= 2 && deviceShape({from.dtype, plain, {Format::FractalNZ}}) == blocked;
  };
  const Shape &to = attrs.get(attr::shape);
  return isNzMatrix(from) ? blocks(to, from.shape)
                          : from.layout.isDefault() && blocks(from.shape, to);
}

bool hasPrimitive(const Operation &operation, llvm::ArrayRef<Type> operands) {
  if (!canDescribeToAkg(operation, operands))
    return false;
  if (operation.op == Op::TransData)
    return convertsFractals(operation.attrs, operands[0]);
  if (isMatrixProduct(operation.op) && isNzMatrix(operands[0]) && isNzMatrix(operands[1]))
    return operands[0].dtype == DType::Float16;
  return isAkgPrimitive(operation, operands);
}

/// The axes before the first summed one are what AKG spreads over the cores by itself.
bool addsAtomically(const Type &operand, IntsRef axes) {
  return operand.dtype == DType::Float32 &&
         elementCount(IntsRef(operand.shape).take_front(axes.front())) < 32;
}

constexpr auto listings = std::to_array<OpListing>({{Op::MatMul, 1},
                                                    {Op::BatchMatMul, 1},
                                                    {Op::TransData, 1},
                                                    {Op::Gather, 2},
                                                    {Op::OneHot, 2},
                                                    {Op::StridedSlice, 2}});

} // namespace

FusionRules akgRules() {
  return {.hasPrimitive = hasPrimitive, .listings = listings, .addsAtomically = addsAtomically};
}

} // namespace gradfuse::target::ascend
