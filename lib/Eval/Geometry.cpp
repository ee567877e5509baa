#include "gradfuse/Eval/Geometry.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

StridedView sliceView(const Attrs &attrs, IntsRef whole, IntsRef part) {
  StridedView view = StridedView::box(whole, part, attrs.get(attr::begin));
  // A step may be huge where it is never taken.
  for (auto [stride, step, size] : llvm::zip(view.strides, attrs.get(attr::strides), part))
    stride *= size > 1 ? step : 0;
  return view;
}

StridedView unpaddedView(const Attrs &attrs, IntsRef whole, IntsRef part) {
  return StridedView::box(whole, part, IntsRef(attrs.get(attr::pads)).take_front(whole.size()));
}

StridedView tileView(const Attrs &attrs, IntsRef operand) {
  StridedView view;
  for (const auto [copies, size, stride] :
       llvm::zip(attrs.get(attr::multiples), operand, stridesOf(operand))) {
    view.shape.append({copies, size});
    view.strides.append({0, stride});
  }
  return view;
}

std::vector<StridedView> partViews(const Attrs &attrs, IntsRef whole, llvm::ArrayRef<Type> parts) {
  const std::int64_t axis = attrs.get(attr::axis);
  std::vector<StridedView> views;
  Ints corner(whole.size(), 0);
  for (const Type &part : parts) {
    views.push_back(StridedView::box(whole, part.shape, corner));
    corner[axis] += part.shape[axis];
  }
  return views;
}

std::optional<ConvolutionForm> convolutionForm(Op op) {
  constexpr std::size_t result = ConvolutionForm::result;
  switch (op) {
  case Op::Conv2D:
  case Op::Conv3D:
    return ConvolutionForm{.x = 0, .w = 1, .y = result};
  case Op::Conv2DBackpropInput:
  case Op::Conv3DBackpropInput:
    return ConvolutionForm{.x = result, .w = 1, .y = 0};
  case Op::Conv2DBackpropFilter:
  case Op::Conv3DBackpropFilter:
    return ConvolutionForm{.x = 1, .w = result, .y = 0};
  case Op::DepthwiseConv2dNative:
    return ConvolutionForm{.x = 0, .w = 1, .y = result, .isDepthwise = true};
  case Op::DepthwiseConv2dNativeBackpropInput:
    return ConvolutionForm{.x = result, .w = 0, .y = 1, .isDepthwise = true};
  case Op::DepthwiseConv2dNativeBackpropFilter:
    return ConvolutionForm{.x = 0, .w = result, .y = 1, .isDepthwise = true};
  default:
    return std::nullopt;
  }
}

} // namespace gradfuse
