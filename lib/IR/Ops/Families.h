// The rows of the op table, a family to a file, and the checks that type rules share.
#pragma once

#include "gradfuse/IR/Op.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse {

using OpRows = std::vector<OpInfo>;
using TypesRef = llvm::ArrayRef<Type>;

OpRows elementwiseOps();
OpRows reductionOps();
OpRows movementOps();
OpRows indexingOps();
OpRows contractionOps();
OpRows poolOps();
OpRows controlOps();
OpRows compositeOps();
OpRows ascendOps();

/// Refuses a rank or size beyond maxRank and maxElements.
void requireWithinLimits(const Type &type);
void requireSameDType(TypesRef operands);
void requireFloat(const Type &type);
void requireInteger(const Type &type);
/// `what` names the operand in the message: "the bias".
void requireRank(const Type &type, std::int64_t rank, std::string_view what);
void requireShape(const Type &type, IntsRef shape, std::string_view what);
/// The value of a `keep_prob` attribute must be from 0 to 1.
void requireKeepProb(double keep);
/// The `axis` attribute, which must be one of 0..rank-1.
std::int64_t checkedAxis(const Operation &operation, std::int64_t rank);

/// Operands of one dtype, which broadcast; the result has that dtype.
Types inferBroadcast(const Operation &operation, TypesRef operands);
/// The same, for floats only.
Types inferFloatBroadcast(const Operation &operation, TypesRef operands);
/// By `axes` and `keep_dims`.
Types inferReduction(const Operation &operation, TypesRef operands);

/// For OpInfo::refs: each of the first `Count` results overwrites the operand of its own index.
template <std::size_t Count>
Refs leadingRefs(const Operation & /*operation*/, std::size_t /*operands*/) {
  Refs refs;
  for (std::size_t index = 0; index < Count; ++index)
    refs.push_back({index, index});
  return refs;
}

} // namespace gradfuse
