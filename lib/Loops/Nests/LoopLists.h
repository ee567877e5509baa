// Questions about a nest's loops, for the code that orders them.
#pragma once

#include "gradfuse/Loops/Loops.h"

namespace gradfuse::loops {

using LoopList = llvm::SmallVector<std::size_t>;

std::int64_t turnsOf(const Nest &nest, llvm::ArrayRef<std::size_t> loops);
/// The loops inside a row for which the condition holds.
LoopList loopsWhere(const Nest &nest, llvm::function_ref<bool(std::size_t)> holds);
/// All loops that are no row loops.
LoopList loopsInRow(const Nest &nest);
/// The accesses of the nest's loads, and then those of its writes.
std::vector<const Access *> memoryAccesses(const Nest &nest);
bool canVectorize(const Nest &nest, std::size_t loop, const VectorSupport &vectors);
/// Makes rows of the loops that step over at least `length` elements, the longest steps first.
/// `access` is one of the nest's own, and so follows the splits.
void takeRowsFrom(Nest &nest, const Access &access, std::int64_t length);

} // namespace gradfuse::loops
