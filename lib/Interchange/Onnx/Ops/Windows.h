// The attributes that convolutions and pools share.
#pragma once

#include "Common/Sliding.h"
#include "Onnx/Ops/Families.h"

namespace gradfuse::onnx {

/// Reads strides, dilations and pads, but does not pad for auto_pad.
Sliding slidingOf(const NodeView &node, IntsRef kernelSize);
/// Sets the pads that auto_pad asks for, over an input of that spatial size.
void applyAutoPad(const NodeView &node, IntsRef inputSize, Sliding &sliding);
std::string_view autoPadOf(const NodeView &node);

/// Input 0, which must be [N,C] and one to three spatial dims.
Expr imageInput(const NodeView &node);
/// A list with an entry for each of `count` axes, none below `least`, which is also the default.
Ints axisList(const NodeView &node, std::string_view name, std::size_t count, std::int64_t least);

} // namespace gradfuse::onnx
