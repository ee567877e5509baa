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
bool overrunsSharedRows(const KernelTraits::Rows &rows) {
  constexpr std::int64_t summedByOneThread = 32;
  const auto fillsBlocks = [](std::int64_t count) { return isPowerOfTwo(count) || count >= 256; };
  if (rows.length <= summedByOneThread)
    return false;
  if (rows.adjacent > 1)
    return !fillsBlocks(rows.count) || !fillsBlocks(rows.adjacent);
  const bool isLarge = rows.count * rows.length >= 1 << 20;
  return !isPowerOfTwo(rows.count) && rows.count < (isLarge ? 32 : 4);
}

/// The stitched parts share an array only if all their blocks are full, and the rows lie along one
/// axis. For a kernel with ReduceMax, AKG hard-codes the tiles of one size of BERT.
bool stitchesRight(const KernelTraits &kernel) {
  const KernelTraits::Rows &rows = kernel.rows;
  const bool fillsBlocks =
      rows.count >= 16 && (rows.count % 32 == 0 || rows.length >= 48) && rows.keptAxes == 1;
  return fillsBlocks && rows.reducedAxes == 1 && rows.length <= 1024 && kernel.reductions <= 2 &&
         !kernel.holds(Op::ReduceMax) && kernel.fetches == 0 && !kernel.squeezes &&
         !kernel.disconnected && !kernel.overwrites;
}

Objection objectionToReduction(const KernelTraits &kernel) {
  if (kernel.stitched && (!kernel.rows.areContiguous || kernel.reducesDifferently))
    return Objection::refused("AKG stitches only along the last axes on cuda");
  if (kernel.stitched && !stitchesRight(kernel))
    return Objection::unreliable("AKG does not stitch rows of this kind on cuda");
  if (overrunsSharedRows(kernel.rows))
    return Objection::unreliable("AKG overruns shared memory for this number of rows on cuda");
  if (kernel.wholeResults > 0 && (kernel.rows.count == 1 || kernel.disconnected))
    return Objection::unreliable("AKG's threads race over this reduction on cuda");
  // Where the rows' results are computed on as well, even one is too many.
  const int mostWhole = kernel.usesReduction && kernel.rows.areContiguous ? 0 : 2;
  if (!kernel.stitched && kernel.wholeResults > mostWhole)
    return Objection::unreliable("AKG cannot map so many results beside a reduction on cuda");
  // One slice of the summed tensor itself is known to work. BatchNorm's statistics take one.
  if (kernel.fetches > (kernel.scatters && kernel.wholeResults == 0 ? 1 : 0))
    return Objection::unreliable("AKG cannot tile a reduction beside picked elements on cuda");
  return {};
}

Objection objectionTo(const KernelTraits &kernel) {
  const Objection own = kernel.reductions > 0 ? objectionToReduction(kernel) : Objection();
  return graverOf(commonObjectionTo(kernel), own);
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
