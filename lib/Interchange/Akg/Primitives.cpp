// Which operations AKG has, and under what restrictions.
#include "Document.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace gradfuse {
namespace akg {

bool reshapesBesideNz(Op op) {
  static constexpr std::array ops{Op::Add, Op::Sub, Op::Mul, Op::RealDiv, Op::Maximum, Op::Minimum};
  return llvm::is_contained(ops, op);
}

} // namespace akg

namespace {

enum class Takes : std::uint8_t { Nothing, Floats, Numbers, Anything };

Takes elementwiseOperands(Op op) {
  static constexpr std::array onFloats{
      Op::Floor, Op::Round,    Op::Exp,     Op::Expm1, Op::Log,   Op::Sqrt,
      Op::Rsqrt, Op::Erf,      Op::Sin,     Op::Cos,   Op::Asin,  Op::ACos,
      Op::Atan,  Op::Tanh,     Op::Asinh,   Op::Acosh, Op::Atan2, Op::IsNan,
      Op::IsInf, Op::IsFinite, Op::RealDiv, Op::Div,   Op::Pow,   Op::Reciprocal};
  static constexpr std::array onNumbers{Op::Abs,       Op::Neg,     Op::Sign,        Op::Add,
                                        Op::Sub,       Op::Mul,     Op::FloorDiv,    Op::Mod,
                                        Op::FloorMod,  Op::Maximum, Op::Minimum,     Op::Less,
                                        Op::LessEqual, Op::Greater, Op::GreaterEqual};
  static constexpr std::array onAnything{
      Op::Equal, Op::NotEqual, Op::LogicalAnd, Op::LogicalOr, Op::LogicalNot, Op::Select, Op::Cast};
  if (llvm::is_contained(onNumbers, op))
    return Takes::Numbers;
  if (llvm::is_contained(onFloats, op))
    return Takes::Floats;
  return llvm::is_contained(onAnything, op) ? Takes::Anything : Takes::Nothing;
}

bool fitsDescriptor(IntsRef shape) {
  return llvm::all_of(shape, [](std::int64_t dim) { return dim > 0 && dim <= INT32_MAX; });
}

bool isPlainProduct(llvm::ArrayRef<Type> operands) {
  const Type &a = operands[0];
  const Type &b = operands[1];
  return !isBlocked(a.layout.format) && !isBlocked(b.layout.format) && operands.size() == 2 &&
         isFloat(a.dtype) && IntsRef(a.shape).drop_back(2) == IntsRef(b.shape).drop_back(2);
}

/// For ops to which rank 0, which is written as [1], would make a difference.
bool isAkgOpOnArrays(const Operation &operation, llvm::ArrayRef<Type> operands) {
  switch (operation.op) {
  case Op::Tile:
  case Op::Transpose:
  case Op::Concat:
  case Op::StridedSlice:
  case Op::Gather:
  case Op::GatherNd:
    return true;
  case Op::Argmax:
  case Op::Argmin:
  case Op::CumSum:
  case Op::UnsortedSegmentSum:
    return operands[0].dtype != DType::Bool;
  case Op::TensorScatterAdd: // AKG reads indices of rank 1 as a list of rows.
    return operands[0].dtype != DType::Bool && operands[1].rank() > 1;
  case Op::Pad:
    return std::isfinite(operation.attrs.getOr(attr::padValue, 0));
  case Op::MatMul:
  case Op::BatchMatMul:
    return isPlainProduct(operands);
  default:
    return false;
  }
}

} // namespace

bool akg::isSharedElementwise(Op op) { return elementwiseOperands(op) != Takes::Nothing; }

bool isNzMatrix(const Type &type) {
  return type.layout.format == Format::FractalNZ && type.rank() >= 4;
}

bool canDescribeToAkg(const Operation &operation, llvm::ArrayRef<Type> operands) {
  const auto describable = [](const Type &type) {
    return type.dtype != DType::BFloat16 && fitsDescriptor(type.shape);
  };
  const Attrs &attrs = operation.attrs;
  return !operands.empty() && llvm::all_of(operands, describable) &&
         attrs.getOr(attr::dstType, DType::Bool) != DType::BFloat16 &&
         (!attrs.has(attr::shape) || fitsDescriptor(attrs.get(attr::shape)));
}

bool isAkgPrimitive(const Operation &operation, llvm::ArrayRef<Type> operands) {
  if (!canDescribeToAkg(operation, operands))
    return false;
  const DType dtype = operands[0].dtype;
  if (const Takes takes = elementwiseOperands(operation.op); takes != Takes::Nothing)
    return takes == Takes::Anything ||
           (takes == Takes::Floats ? isFloat(dtype) : dtype != DType::Bool);
  if (opInfo(operation.op).kind == OpKind::Reduction)
    return !isComposite(operation.op) && dtype != DType::Bool;
  switch (operation.op) {
  case Op::Reshape:
  case Op::ExpandDims:
  case Op::BroadcastTo:
  case Op::ElemAny:
  case Op::InplaceAssign:
    return true;
  case Op::OneHot:
    return operands[0].rank() > 0;
  default:
    return llvm::all_of(operands, [](const Type &type) { return type.rank() > 0; }) &&
           isAkgOpOnArrays(operation, operands);
  }
}

} // namespace gradfuse
