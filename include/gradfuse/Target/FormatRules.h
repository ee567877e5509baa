// In which layouts an op can work, given its shapes. A row only lists formats; these rules keep
// padding apart from data wherever the op broadcasts, reduces, joins or reshapes.
#pragma once

#include "gradfuse/Target/NodeRows.h"

namespace gradfuse::target {

/// With a smaller one, zero padding may become 0/0.
inline constexpr double smallestSafeEpsilon = 1e-30;

bool allDefault(llvm::ArrayRef<Layout> layouts);

/// Whether the type's layout has a device shape for it.
bool canHold(const Type &type);
bool takesReshapeType(const Type &type, Format format, ReshapeType reshapeType);

/// Whether the op works on each channel of axis 1 alone, with [C] vectors beside its data.
bool isPerChannel(Op op);
bool isMatrixProduct(Op op);
bool isConvolution(Op op);

/// Which of the pools an op is.
struct PoolForm {
  bool isMax, isGrad;
  /// The number of spatial axes.
  std::int64_t rank;
};
/// Nothing for another op, and for MaxPoolWithArgmax.
std::optional<PoolForm> poolForm(Op op);

/// Completes what the op fixes in `layouts` (groups, reshape types, plain scalars), and tells
/// whether it can then work in them.
bool applyFormatRules(const NodeRows &kernel, Layouts &layouts);

/// The layout in which a reshape of `from` to `shape` has the very same buffer, if there is one.
std::optional<Layout> layoutAfterReshape(const Type &from, IntsRef shape);

/// For a layout that is not blocked, the logical axes in the buffer's order, the slowest first.
Ints storageOrder(const Type &type);

/// Whether the type's buffer is also its DefaultFormat buffer, so that converting is a view.
bool convertsForFree(const Type &type);

} // namespace gradfuse::target
