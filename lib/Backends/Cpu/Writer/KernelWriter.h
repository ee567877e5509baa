#pragma once

#include "gradfuse/Loops/LoweredKernel.h"
#include "gradfuse/Target/Backend.h"

#include <set>
#include <string>

namespace gradfuse::codegen {

struct KernelCode {
  /// The C of the kernel's function, and before it that of its prologues and epilogue.
  std::string definition(std::string_view symbol) const;

  /// That C, with `ownSymbol` for the symbol.
  std::string text;
  /// The memory that the function needs for buffers that are not arguments.
  std::int64_t scratchBytes = 0;
  /// Its flops are those of its products and convolutions or, if it has none, those of its loops.
  KernelWork work{};
  /// See CallCode.
  std::set<std::string_view> features{};
  /// If these arguments never change, the kernel can keep its product's b packed in so many bytes.
  /// The bytes are zero where it cannot, or where that would gain little.
  llvm::SmallVector<std::size_t, 2> packedArguments{};
  std::int64_t packedBytes = 0;
};

/// Schedules the kernel's jobs, arranges their loops, and prints them.
KernelCode writeKernel(loops::LoweredKernel kernel, MathLibrary library);

} // namespace gradfuse::codegen
