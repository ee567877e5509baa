// What AKG takes in a kernel for the process `aicore`.
#include "Ascend.h"

#include "gradfuse/Backends/MindSpore.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Target/FormatRules.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target::ascend {
namespace {

bool isVectorFloat(DType dtype) { return dtype == DType::Float16 || dtype == DType::Float32; }

bool convertsFractals(const Attrs &attrs, const Type &from) {
  if (!attrs.has(attr::shape) || !isVectorFloat(from.dtype))
    return false;
  const auto blocks = [&](const Shape &plain, const Shape &blocked) {
    return plain.size() >= 2 && deviceShape({from.dtype, plain, {Format::FractalNZ}}) == blocked;
  };
  const Shape &to = attrs.get(attr::shape);
  // AKG's code leaves garbage in the padding that it should zero, so it may add none.
  return isNzMatrix(from) ? blocks(to, from.shape)
                          : from.layout.isDefault() && blocks(from.shape, to) &&
                                elementCount(to) == from.elements();
}

constexpr std::array choices{Op::Equal,   Op::Less,         Op::LessEqual,
                             Op::Greater, Op::GreaterEqual, Op::Select};

/// The vector unit converts float16 to and from each of its types, and few other pairs.
bool castsDirectly(DType from, DType to) {
  constexpr std::array narrow{DType::Int8, DType::UInt8};
  if (from == to || from == DType::Float16 || to == DType::Float16)
    return true;
  return !llvm::is_contained(narrow, from) && !llvm::is_contained(narrow, to) &&
         (from != DType::Int32 || to != DType::Bool);
}

bool computesOn(const Operation &operation, llvm::ArrayRef<Type> operands) {
  constexpr std::array lacking{Op::ACos,  Op::Acosh,    Op::Asin,     Op::Asinh,      Op::Atan,
                               Op::Atan2, Op::Concat,   Op::Cos,      Op::Erf,        Op::Expm1,
                               Op::Floor, Op::FloorDiv, Op::FloorMod, Op::Gather,     Op::IsFinite,
                               Op::IsInf, Op::IsNan,    Op::Mod,      Op::ReduceProd, Op::Sin};
  constexpr std::array onInt32{Op::Add,     Op::Sub, Op::Mul, Op::Maximum,
                               Op::Minimum, Op::Neg, Op::Abs};
  constexpr std::array onBool{Op::LogicalAnd, Op::LogicalOr, Op::LogicalNot};
  const Op op = operation.op;
  const Type &data = operands.back();
  if (llvm::is_contained(lacking, op))
    return false;
  if (op == Op::NotEqual)
    return isVectorFloat(data.dtype);
  if (op == Op::Cast)
    return castsDirectly(data.dtype, operation.attrs.getOr(attr::dstType, data.dtype));
  if (op == Op::ReduceMax || op == Op::ReduceMin) {
    const Ints &axes = operation.attrs.get(attr::axes);
    if (!axes.empty() && elementCount(IntsRef(data.shape).drop_front(axes.back() + 1)) == 1)
      return data.dtype == DType::Float16;
  }
  const OpKind kind = opInfo(op).kind;
  return (kind != OpKind::Elementwise && kind != OpKind::Reduction) || isVectorFloat(data.dtype) ||
         (data.dtype == DType::Int32 &&
          (llvm::is_contained(onInt32, op) || llvm::is_contained(choices, op))) ||
         llvm::is_contained(onBool, op);
}

bool isDeviceType(DType dtype) {
  constexpr std::array others{DType::Int32, DType::Int8, DType::UInt8, DType::Bool};
  return isVectorFloat(dtype) || llvm::is_contained(others, dtype);
}

bool hasPrimitive(const Operation &operation, llvm::ArrayRef<Type> operands) {
  if (!canDescribeToAkg(operation, operands) ||
      !llvm::all_of(operands, [](const Type &type) { return isDeviceType(type.dtype); }) ||
      !isDeviceType(operation.attrs.getOr(attr::dstType, DType::Bool)))
    return false;
  if (operation.op == Op::TransData)
    return convertsFractals(operation.attrs, operands[0]);
  if (isMatrixProduct(operation.op) && isNzMatrix(operands[0]) && isNzMatrix(operands[1]))
    return operands[0].dtype == DType::Float16;
  return isAkgPrimitive(operation, operands) && computesOn(operation, operands);
}

/// AKG compares and selects int32 in float32, which is not exact, if it builds the kernel at all.
bool hasExactPrimitive(const Operation &operation, llvm::ArrayRef<Type> operands) {
  return hasPrimitive(operation, operands) &&
         (operands.back().dtype != DType::Int32 || !llvm::is_contained(choices, operation.op));
}

Expr expandPrimitive(const Operation &operation, llvm::ArrayRef<Expr> operands) {
  const Expr x = operands[0];
  // float16 holds every 8-bit integer exactly.
  if (operation.op == Op::Cast && byteWidth(x.dtype()) == 1)
    return cast(cast(x, DType::Float16), operation.attrs.get(attr::dstType));
  if (operation.op == Op::Cast && operation.attrs.get(attr::dstType) == DType::Bool &&
      x.dtype() == DType::Int32)
    return notEqual(cast(x, DType::Float32), 0);
  return expandSpecialFunction(operation, operands);
}

/// Beside a product or a stitch, more elementwise ops than these keep AKG busy for minutes.
constexpr int mostSlowOps = 24;

Objection objectionToReduction(const KernelTraits &kernel) {
  if (kernel.transData + kernel.fetches > 0)
    return Objection::unreliable("AKG cannot tile a reduction beside moved data on aicore");
  if (kernel.reductions > 1 && !kernel.rows.areContiguous)
    return Objection::unreliable("AKG schedules several reductions only along rows on aicore");
  if (kernel.usesReduction &&
      (!kernel.rows.areContiguous || kernel.squeezes || kernel.disconnected))
    return Objection::unreliable("AKG computes on from a reduction only along rows on aicore");
  if (kernel.stitched && (kernel.rows.reducedAxes > 1 || kernel.elementwise > mostSlowOps))
    return Objection::unreliable("AKG stitches only a few ops along one axis on aicore");
  if (kernel.stitched && kernel.rows.keptAxes > 3)
    return Objection::unreliable(
        "AKG overruns its buffers if it stitches over many axes on aicore");
  if (kernel.stitched && kernel.reductions > 1 && kernel.finalResults > 1)
    return Objection::unreliable(
        "AKG loses a buffer between two stitches with several results on aicore");
  return {};
}

Objection ownObjectionTo(const KernelTraits &kernel) {
  // AKG merges a comparison with the Select that it feeds, and then has only some of these pairs.
  if (kernel.feeds({Op::Equal, Op::NotEqual}, Op::Select))
    return Objection::refused("AKG has no Select on Equal or NotEqual on aicore");
  if (kernel.feeds({Op::LessEqual, Op::GreaterEqual}, Op::Select))
    return Objection::unreliable("AKG has few Selects on LessEqual or GreaterEqual on aicore");
  if (kernel.transposes > 0 && kernel.disconnected)
    return Objection::unreliable("AKG cannot tile a Transpose beside other results on aicore");
  if (kernel.products > 0 && (kernel.transposes + kernel.fetches > 0 || kernel.reshapes))
    return Objection::unreliable("AKG keeps a product's result in its own shape on aicore");
  if (kernel.multipliesUnlikeRanks)
    return Objection::unreliable("AKG multiplies only operands of one rank on aicore");
  if (kernel.transposesFirstFactor && kernel.transData > 0)
    return Objection::unreliable("AKG mistiles a transposed product before a TransData on aicore");
  if (kernel.products > 0 && kernel.transData > 0 && kernel.broadcasts)
    return Objection::unreliable("AKG can crash on a broadcast after a product on aicore");
  if (kernel.products > 0 &&
      (kernel.elementwise > mostSlowOps || (kernel.transData > 0 && kernel.computesBool)))
    return Objection::unreliable("AKG takes only a few ops on floats after a product on aicore");
  return kernel.reductions > 0 ? objectionToReduction(kernel) : Objection();
}

Objection objectionTo(const KernelTraits &kernel) {
  return graverOf(commonObjectionTo(kernel), ownObjectionTo(kernel));
}

/// The axes before the first summed one are what AKG spreads over the cores by itself.
bool addsAtomically(const Type &operand, IntsRef axes) {
  return operand.dtype == DType::Float32 &&
         elementCount(IntsRef(operand.shape).take_front(axes.front())) < 32;
}

constexpr auto listings = std::to_array<OpListing>({{Op::MatMul, 1},
                                                    {Op::BatchMatMul, 1},
                                                    {Op::TransData, 1},
                                                    {Op::OneHot, 2},
                                                    {Op::StridedSlice, 2}});

} // namespace

FusionRules akgRules() {
  return {.hasPrimitive = hasPrimitive,
          .expandPrimitive = expandPrimitive,
          .objectionTo = objectionTo,
          .listings = listings,
          .addsAtomically = addsAtomically};
}

FusionRules fusionRules() {
  FusionRules rules = akgRules();
  rules.hasPrimitive = hasExactPrimitive;
  return rules;
}

} // namespace gradfuse::target::ascend
