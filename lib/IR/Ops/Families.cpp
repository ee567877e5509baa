#include "Ops/Families.h"

namespace gradfuse {

void requireWithinLimits(const Type &type) {
  if (type.shape.size() > maxRank)
    fail("a tensor has rank {}, and the limit is {}", type.rank(), maxRank);
  elementCount(type.shape);
}

void requireSameDType(TypesRef operands) {
  for (const Type &type : operands)
    if (type.dtype != operands.front().dtype)
      fail("operands must have one element type, not {} and {}", dtypeName(operands.front().dtype),
           dtypeName(type.dtype));
}

void requireFloat(const Type &type) {
  if (!isFloat(type.dtype))
    fail("expected a floating-point type, found {}", dtypeName(type.dtype));
}

void requireInteger(const Type &type) {
  if (!isInteger(type.dtype))
    fail("expected an integer type, found {}", dtypeName(type.dtype));
}

void requireRank(const Type &type, std::int64_t rank, std::string_view what) {
  if (type.rank() != rank)
    fail("{} must have rank {}, but has the shape {}", what, rank, toString(type.shape));
}

void requireShape(const Type &type, IntsRef shape, std::string_view what) {
  if (!shape.equals(type.shape))
    fail("{} must have the shape {}, not {}", what, toString(shape), toString(type.shape));
}

void requireKeepProb(double keep) {
  if (!(keep >= 0 && keep <= 1))
    fail("keep_prob must be from 0 to 1, but is {}", keep);
}

std::int64_t checkedAxis(const Operation &operation, std::int64_t rank) {
  const std::int64_t axis = operation.attrs.get(attr::axis);
  if (axis < 0 || axis >= rank)
    fail("axis {} is out of range for rank {}", axis, rank);
  return axis;
}

} // namespace gradfuse
