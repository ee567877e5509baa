// Positions that are affine in the counters of a loop nest, and how they pass through views.
#pragma once

#include "gradfuse/Tensor/Strided.h"

#include <variant>

namespace gradfuse::codegen {

/// The position offset + i0 * strides[0] + i1 * strides[1] + ...
struct Access {
  Ints strides;
  std::int64_t offset = 0;
  bool operator==(const Access &) const = default;
};

/// Loop `dim` becomes two, of which the inner one has `inner` turns.
struct Split {
  std::size_t dim;
  std::int64_t inner;
};

struct NotAffine {};

StridedView denseView(IntsRef shape);
/// The same positions with the fewest axes.
StridedView coalesced(const StridedView &view);
/// Whether position i of the view is i, for each of `elements` positions.
bool isIdentity(const StridedView &view, std::int64_t elements);

/// Where `view` puts the elements that `access` names, under loops of the given sizes; or the split
/// that must come first.
std::variant<Access, Split, NotAffine> throughView(IntsRef sizes, const Access &access,
                                                   const StridedView &view);
/// `outer` of `inner` as one view in the shape of `outer`, if there is one.
std::optional<StridedView> composed(const StridedView &outer, const StridedView &inner);

void splitSizes(Ints &sizes, Split split);
void splitAccess(Access &access, Split split);

} // namespace gradfuse::codegen
