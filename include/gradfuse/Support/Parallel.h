#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstddef>

namespace gradfuse {

/// Calls `work` with each index below `count`, on at most `threads` threads; zero means one for
/// each core. Once all have ended, passes on the exception of the lowest index that threw one.
void forEachInParallel(std::size_t count, unsigned threads,
                       llvm::function_ref<void(std::size_t)> work);

} // namespace gradfuse
