// Ops that address elements by index tensors, or by their own position.
#include "Ops/Families.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

static Shape joinDims(std::initializer_list<IntsRef> parts) {
  Shape shape;
  for (const IntsRef part : parts)
    llvm::append_range(shape, part);
  return shape;
}

static Types inferGather(const Operation &operation, TypesRef operands) {
  const IntsRef shape = operands[0].shape;
  requireInteger(operands[1]);
  const std::int64_t axis = checkedAxis(operation, operands[0].rank());
  return {{operands[0].dtype,
           joinDims({shape.take_front(axis), operands[1].shape, shape.drop_front(axis + 1)})}};
}

static Types inferSegmentSum(const Operation &operation, TypesRef operands) {
  const IntsRef shape = operands[0].shape;
  const Type &indices = operands[1];
  requireInteger(indices);
  requireShape(indices, shape.take_front(indices.rank()), "the indices");
  return {{operands[0].dtype,
           joinDims({operation.attrs.get(attr::numSegments), shape.drop_front(indices.rank())})}};
}

static Types inferGatherElements(const Operation &operation, TypesRef operands) {
  const Type &x = operands[0];
  const Type &indices = operands[1];
  requireInteger(indices);
  requireRank(indices, x.rank(), "the indices");
  const std::int64_t indexed = checkedAxis(operation, x.rank());
  for (std::int64_t axis = 0; axis < x.rank(); ++axis)
    if (axis != indexed && indices.shape[axis] > x.shape[axis])
      fail("the indices are larger than the data on axis {}", axis);
  return {{x.dtype, indices.shape}};
}

static Types inferGatherNd(const Operation & /*operation*/, TypesRef operands) {
  const IntsRef shape = operands[0].shape;
  const IntsRef indices = operands[1].shape;
  requireInteger(operands[1]);
  if (indices.empty() || indices.back() > operands[0].rank())
    fail("the last dim of the indices must count axes of the data");
  return {{operands[0].dtype, joinDims({indices.drop_back(), shape.drop_front(indices.back())})}};
}

/// The updates have the type that the matching gather would give.
template <TypeRule InferGather>
static Types inferScatter(const Operation &operation, TypesRef operands) {
  requireSameDType({operands[0], operands[2]});
  requireShape(operands[2], InferGather(operation, operands)[0].shape, "the updates");
  return {operands[0].plain()};
}

static Types inferScatterElements(const Operation &operation, TypesRef operands) {
  operation.attrs.get(attr::reduction);
  return inferScatter<inferGatherElements>(operation, operands);
}

static Types inferOneHot(const Operation &operation, TypesRef operands) {
  requireInteger(operands[0]);
  requireSameDType(operands.drop_front());
  if (operands[1].elements() != 1 || operands[2].elements() != 1)
    fail("the on and off values must have one element each");
  Shape shape = operands[0].shape;
  shape.insert(shape.begin() + checkedAxis(operation, operands[0].rank() + 1),
               operation.attrs.get(attr::depth));
  return {{operands[1].dtype, shape}};
}

static Types inferDropoutMask(const Operation &operation, TypesRef operands) {
  requireInteger(operands[0]);
  if (operands[0].elements() != 1)
    fail("the step must have one element");
  requireKeepProb(operation.attrs.get(attr::keepProb));
  return {{DType::Bool, operation.attrs.get(attr::shape)}};
}

OpRows indexingOps() {
  using enum OpKind;
  return {
      {Op::Gather, Other, 2, inferGather, {&attr::axis}},
      {Op::UnsortedSegmentSum, Other, 2, inferSegmentSum, {&attr::numSegments}},
      {Op::GatherD, Other, 2, inferGatherElements, {&attr::axis}},
      {Op::TensorScatterElements, Other, 3, inferScatterElements, {&attr::axis, &attr::reduction}},
      {Op::GatherNd, Other, 2, inferGatherNd},
      {Op::TensorScatterAdd, Other, 3, inferScatter<inferGatherNd>},
      {Op::TensorScatterUpdate, Other, 3, inferScatter<inferGatherNd>},
      {Op::OneHot, Other, 3, inferOneHot, {&attr::depth, &attr::axis}},
      {Op::DropoutGenMask,
       Other,
       1,
       inferDropoutMask,
       {&attr::shape, &attr::keepProb, &attr::seed, &attr::stream}},
  };
}

} // namespace gradfuse
