#pragma once

#include "gradfuse/Loops/Library.h"
#include "gradfuse/Target/Backend.h"

#include <functional>
#include <set>
#include <string>

namespace gradfuse::codegen {

/// Stands for the kernel's symbol in its code, and begins the names of its other functions.
inline constexpr std::string_view ownSymbol = "@";

struct KernelCode {
  /// The kernel's function, after the functions that it uses.
  std::string text;
  /// The memory that the function needs for buffers that are not arguments.
  std::int64_t scratchBytes = 0;
  /// Its flops are those of its products and convolutions or, if it has none, those of its loops.
  KernelWork work{};
  /// The optional parts of the runtime that it needs, as the macros GF_HAS_... name them.
  std::set<std::string_view> features{};
  /// Functions with the same number here stand in one file, and so share what they instantiate.
  std::optional<std::size_t> family{};
  /// If these arguments never change, the kernel can keep its product's b packed in so many bytes.
  /// The bytes are zero where it cannot, or where that would gain little.
  llvm::SmallVector<std::size_t, 2> packedArguments{};
  std::int64_t packedBytes = 0;
  /// Kernels with the same text here make the same b of the same arguments.
  std::string packedForm{};
};

/// The line that declares the pointer to a buffer. If that is scratch memory, `code` gets room for
/// it.
std::string declarePointer(const loops::LoweredKernel &kernel, loops::BufferId id,
                           const DeviceFacts &facts, KernelCode &code);

/// How a back end turns an operation into code.
struct KernelPrinter {
  const loops::Library &library;
  std::function<KernelCode(loops::LoweredKernel kernel)> write;
};

} // namespace gradfuse::codegen
