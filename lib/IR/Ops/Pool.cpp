#include "Ops/Families.h"

#include "gradfuse/IR/Window.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

static Type pooledType(const Operation &operation, const Type &x, std::int64_t rank) {
  requireRank(x, rank, "the data");
  const Window window(operation.attrs, operation.attrs.get(attr::kernelSize));
  Shape shape{x.shape[0], x.shape[1]};
  llvm::append_range(shape, window.outputSize(IntsRef(x.shape).drop_front(2)));
  return {x.dtype, shape};
}

template <std::int64_t Rank> static Types inferPool(const Operation &operation, TypesRef operands) {
  return {pooledType(operation, operands[0], Rank)};
}

static Types inferPoolWithArgmax(const Operation &operation, TypesRef operands) {
  const Type y = pooledType(operation, operands[0], operands[0].rank() == 5 ? 5 : 4);
  return {y, y.with(DType::Int64)};
}

template <std::int64_t Rank>
static Types inferMaxPoolGrad(const Operation &operation, TypesRef operands) {
  requireSameDType(operands);
  const Type y = pooledType(operation, operands[0], Rank);
  requireShape(operands[1], y.shape, "the pool's result");
  requireShape(operands[2], y.shape, "the incoming gradient");
  return {operands[0].plain()};
}

template <std::int64_t Rank>
static Types inferAvgPoolGrad(const Operation &operation, TypesRef operands) {
  const Type x{operands[0].dtype, operation.attrs.get(attr::shape)};
  requireWithinLimits(x);
  requireShape(operands[0], pooledType(operation, x, Rank).shape, "the incoming gradient");
  return {x};
}

OpRows poolOps() {
  const auto row = [](Op op, std::size_t operands, TypeRule infer, const AttrSpec *first = nullptr,
                      const AttrSpec *second = nullptr) {
    return OpInfo{op,
                  OpKind::Other,
                  operands,
                  infer,
                  {&attr::kernelSize, &attr::strides, &attr::dilations, &attr::pads,
                   &attr::ceilMode, first, second}};
  };
  OpInfo withArgmax = row(Op::MaxPoolWithArgmax, 1, inferPoolWithArgmax);
  withArgmax.results = 2;
  return {
      withArgmax,
      row(Op::MaxPool, 1, inferPool<4>),
      row(Op::MaxPool3D, 1, inferPool<5>),
      row(Op::MaxPoolGrad, 3, inferMaxPoolGrad<4>),
      row(Op::MaxPool3DGrad, 3, inferMaxPoolGrad<5>),
      row(Op::AvgPool, 1, inferPool<4>, &attr::countIncludePad),
      row(Op::AvgPool3D, 1, inferPool<5>, &attr::countIncludePad),
      row(Op::AvgPoolGrad, 1, inferAvgPoolGrad<4>, &attr::countIncludePad, &attr::shape),
      row(Op::AvgPool3DGrad, 1, inferAvgPoolGrad<5>, &attr::countIncludePad, &attr::shape),
  };
}

} // namespace gradfuse
