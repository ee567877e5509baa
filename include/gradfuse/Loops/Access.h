// Positions that are affine in the counters of a loop nest, and how they pass through views.
#pragma once

#include "gradfuse/Tensor/Strided.h"

#include <variant>

namespace gradfuse::loops {

/// The position offset + i0 * strides[0] + i1 * strides[1] + ...
struct Access {
  Ints strides;
  std::int64_t offset = 0;
  bool operator==(const Access &) const = default;
};

/// Cuts the loop `dim` into two nested loops, of which the inner one has `inner` turns.
struct Split {
  std::size_t dim;
  std::int64_t inner;
};

/// Says that no split of the loops makes the positions affine.
struct NotAffine {};

/// The view of a whole row-major array.
StridedView denseView(IntsRef shape);
/// A view of the same positions, with as few axes as possible.
StridedView coalesced(const StridedView &view);
/// Whether position i of the view is i, for each of `elements` positions.
bool isIdentity(const StridedView &view, std::int64_t elements);

/// `access` gives positions in `view`, under loops of the given sizes. Returns the positions in
/// what the view looks at, or the split that the loops need first for those to be affine.
std::variant<Access, Split, NotAffine> throughView(IntsRef sizes, const Access &access,
                                                   const StridedView &view);
/// The single view that equals `outer` looking at `inner`, in the shape of `outer`, if one exists.
std::optional<StridedView> composed(const StridedView &outer, const StridedView &inner);

/// These apply a split to the sizes of the loops, and to an access under them.
void splitSizes(Ints &sizes, Split split);
void splitAccess(Access &access, Split split);

} // namespace gradfuse::loops
