#include "Ops/Families.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

Types inferReduction(const Operation &operation, TypesRef operands) {
  const Type &x = operands[0];
  const Ints &axes = operation.attrs.get(attr::axes);
  for (std::size_t index = 0; index < axes.size(); ++index)
    if (axes[index] < (index == 0 ? 0 : axes[index - 1] + 1) || axes[index] >= x.rank())
      fail("the axes {} must be ascending, distinct and below the rank", toString(axes));
  Shape shape;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!llvm::is_contained(axes, axis))
      shape.push_back(x.shape[axis]);
    else if (operation.attrs.get(attr::keepDims))
      shape.push_back(1);
  }
  return {{x.dtype, shape}};
}

static Types inferArgExtreme(const Operation &operation, TypesRef operands) {
  Type result{operation.attrs.get(attr::dstType), operands[0].shape};
  requireInteger(result);
  const std::int64_t axis = checkedAxis(operation, result.rank());
  if (result.shape[axis] == 0)
    fail("axis {} is empty", axis);
  result.shape.erase(result.shape.begin() + axis);
  return {result};
}

static Types inferElemAny(const Operation &operation, TypesRef /*operands*/) {
  return {{operation.attrs.get(attr::dstType), {1}}};
}

static Types inferScan(const Operation &operation, TypesRef operands) {
  checkedAxis(operation, operands[0].rank());
  return {operands[0].plain()};
}

static Types inferTopK(const Operation &operation, TypesRef operands) {
  Type values = operands[0].plain();
  std::int64_t &dim = values.shape[checkedAxis(operation, values.rank())];
  const std::int64_t count = operation.attrs.get(attr::k);
  if (count < 0 || count > dim)
    fail("k is {}, but the axis has {} elements", count, dim);
  dim = count;
  const DType indices = operation.attrs.getOr(attr::dstType, DType::Int64);
  if (indices != DType::Int32 && indices != DType::Int64)
    fail("dst_type must be int32 or int64, not {}", dtypeName(indices));
  return {values, values.with(indices)};
}

OpRows reductionOps() {
  OpRows rows{{Op::ElemAny, OpKind::Other, 1, inferElemAny, {&attr::dstType, &attr::atomicAdd}},
              {Op::TopK,
               OpKind::Other,
               1,
               inferTopK,
               {&attr::k, &attr::axis, &attr::smallest, &attr::dstType},
               nullptr,
               2}};
  for (const Op op : {Op::ReduceSum, Op::ReduceMax, Op::ReduceMin, Op::ReduceProd})
    rows.push_back({op,
                    OpKind::Reduction,
                    1,
                    inferReduction,
                    {&attr::axes, &attr::keepDims, &attr::atomicAdd}});
  for (const Op op : {Op::Argmax, Op::Argmin})
    rows.push_back({op, OpKind::Other, 1, inferArgExtreme, {&attr::axis, &attr::dstType}});
  for (const Op op : {Op::CumSum, Op::CumProd})
    rows.push_back(
        {op, OpKind::Other, 1, inferScan, {&attr::axis, &attr::exclusive, &attr::reverse}});
  return rows;
}

} // namespace gradfuse
