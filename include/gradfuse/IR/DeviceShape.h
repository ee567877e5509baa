// The one place that derives a device shape from a logical shape and a layout.
// Tensor/Convert.h has the matching element mapping.
#pragma once

#include "gradfuse/IR/Type.h"

namespace gradfuse {

/// The logical shape extended with ones to the rank of its format: [N,C,H,W] or [N,C,D,H,W].
/// Formats that need no extension keep the shape.
Shape extendedShape(const Type &type);

/// For each logical dim, its axis in extendedShape().
Ints extendedAxes(const Type &type);

/// Refuses a layout that cannot hold the shape. A rank-0 tensor has no dims in any format.
Shape deviceShape(const Type &type);

/// With padding, and without any target's alignment.
std::int64_t deviceBytes(const Type &type);

/// Whether the buffer has positions that no element maps to.
bool hasPadding(const Type &type);

/// How many groups share one block-diagonal tile of a grouped FracZ filter.
std::int64_t groupsPerTile(const Type &type);

/// TransData calls the default format by the axes of the format on its other side.
std::string_view transDataFormatName(Format format, Format other);

} // namespace gradfuse
