#include "AkgRules.h"

#include "gradfuse/Backends/MindSpore.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Target/FormatRules.h"

#include <bit>

namespace gradfuse::target::gpu {
namespace {

bool hasPrimitive(const Operation &operation, llvm::ArrayRef<Type> operands) {
  if (operation.op == Op::Conv2D) // Only a given kernel holds one.
    return operands[0].dtype == DType::Float16;
  return isAkgPrimitive(operation, operands) && operation.op != Op::Concat &&
         (!isMatrixProduct(operation.op) || operands[0].dtype == DType::Float16);
}

bool isPowerOfTwo(std::int64_t count) { return std::has_single_bit<std::uint64_t>(count); }

/// AKG gives a block a power of two of threads for its rows. If one block takes all rows in two
/// turns, the threads without a row reach past the block's shared array.
bool overrunsSharedRows(const KernelTraits &kernel) {
  const auto fillsBlocks = [](std::int64_t rows) { return isPowerOfTwo(rows) || rows >= 256; };
  if (kernel.adjacentRows > 1)
    return kernel.rowLength > 32 && !(fillsBlocks(kernel.rows) && fillsBlocks(kernel.adjacentRows));
  const bool isLarge = kernel.rows * kernel.rowLength >= 1 << 20;
  return !isPowerOfTwo(kernel.rows) && kernel.rows < (isLarge ? 32 : 4) && kernel.rowLength > 32;
}

/// The stitched parts share an array only if all their blocks are full, and none straddles an axis
/// of rows. For a kernel with ReduceMax, AKG hard-codes the tiles of one size of BERT.
bool stitchesRight(const KernelTraits &kernel) {
  return kernel.reducesLastAxes && !kernel.reducesToMaximum && kernel.rowLength <= 1024 &&
         (kernel.rowAxes == 1 || isPowerOfTwo(kernel.rows)) &&
         (kernel.rows % 32 == 0 || kernel.rowLength >= 48) && kernel.reductions <= 2 &&
         kernel.transposes + kernel.fetches == 0 && !kernel.squeezes && !kernel.disconnected;
}

Objection objectionTo(const KernelTraits &kernel) {
  if (kernel.readsOverwritten)
    return commonObjectionTo(kernel);
  if (kernel.stitched && (!kernel.reducesLastAxes || kernel.reducesDifferently))
    return Objection::refused("AKG stitches only along the last axes on cuda");
  if (kernel.stitched && !stitchesRight(kernel))
    return Objection::unreliable("AKG does not stitch rows of this kind on cuda");
  if (kernel.reductions > 0 && overrunsSharedRows(kernel))
    return Objection::unreliable("AKG overruns shared memory for this number of rows on cuda");
  return commonObjectionTo(kernel);
}

/// One block of threads sums a short row by itself.
bool addsAtomically(const Type &operand, IntsRef axes) {
  std::int64_t summed = 1;
  for (const std::int64_t axis : axes)
    summed *= operand.dim(axis);
  return isFloat(operand.dtype) && (axes.back() != operand.rank() - 1 || summed >= 1024);
}

} // namespace

FusionRules akgRules() {
  return {.hasPrimitive = hasPrimitive,
          .objectionTo = objectionTo,
          .addsAtomically = addsAtomically,
          .hasParallelFusion = true};
}

} // namespace gradfuse::target::gpu
