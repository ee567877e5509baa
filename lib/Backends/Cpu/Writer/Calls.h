#pragma once

#include "gradfuse/IR/TargetKind.h"
#include "gradfuse/Loops/Loops.h"

#include <string>

namespace gradfuse::codegen {

/// The functions for a product's two prologues and its epilogue. Each name begins with ownSymbol.
inline constexpr std::array<std::string_view, 3> tileFunctionNames{"@_a", "@_b", "@_c"};

struct CallCode {
  /// The C of the call. Runtime/MODEL_internal.h declares what it uses.
  std::string statement;
  /// How many threads can share the call, and about how many operations it has.
  std::int64_t parts = 1;
  double size = 0;
  /// The optional parts of the runtime that it needs, as its macros GF_HAS_... name them.
  llvm::SmallVector<std::string_view, 2> features{};
};

/// What the kernel's writer has decided about its product.
struct ProductPlan {
  loops::ProductTiles tiles{};
  /// The rows that share a total of the epilogue's sums; zero if it has none.
  std::int64_t rowsOfTotal = 0;
};

/// The C for a job that is a library call.
CallCode writeCall(const loops::LoweredKernel &kernel, const loops::Job &job, MathLibrary library,
                   const ProductPlan &plan);

} // namespace gradfuse::codegen
