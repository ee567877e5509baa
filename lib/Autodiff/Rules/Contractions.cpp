// Rules of matrix products and convolutions.
#include "Rule.h"

#include <array>

namespace gradfuse::autodiff {
namespace {

Expr asMatrix(Expr x) {
  return reshape(x, {elementCount(IntsRef(x.shape()).drop_back()), x.dim(-1)});
}

Exprs matMulGrad(RuleContext &c) {
  const bool transposeA = c.attrs().get(attr::transposeA);
  const bool transposeB = c.attrs().get(attr::transposeB);
  const Expr a = c.x(0), b = c.x(1), dy = cast(c.dy(), a.dtype());
  const Expr da = transposeA ? matMul(b, dy, transposeB, true) : matMul(dy, b, false, !transposeB);

  // For a matrix that the batch shares, one product over all rows replaces a product for each batch
  // element and their sum.
  const bool shared = b.rank() == 2 && !transposeA;
  const Expr rows = shared ? asMatrix(a) : a, dyRows = shared ? asMatrix(dy) : dy;
  const Expr db = transposeB ? matMul(dyRows, rows, true, transposeA)
                             : matMul(rows, dyRows, !transposeA, false);
  return c.operandCount() == 3 ? Exprs{da, db, c.dy()} : Exprs{da, db};
}

/// A convolution and its two backprops each compute one of these tensors from the other two, so
/// the gradients of any of the three ops are the other two ops.
enum ConvTensor : std::uint8_t { Image, Filter, Features };

struct ConvForm {
  Op op;
  std::array<ConvTensor, 2> operands;
};
/// By the tensor that is computed.
using ConvFamily = std::array<ConvForm, 3>;

constexpr std::array<ConvFamily, 3> convFamilies{{
    {{{Op::Conv2DBackpropInput, {Features, Filter}},
      {Op::Conv2DBackpropFilter, {Features, Image}},
      {Op::Conv2D, {Image, Filter}}}},
    {{{Op::Conv3DBackpropInput, {Features, Filter}},
      {Op::Conv3DBackpropFilter, {Features, Image}},
      {Op::Conv3D, {Image, Filter}}}},
    {{{Op::DepthwiseConv2dNativeBackpropInput, {Filter, Features}},
      {Op::DepthwiseConv2dNativeBackpropFilter, {Image, Features}},
      {Op::DepthwiseConv2dNative, {Image, Filter}}}},
}};

Exprs convGrad(RuleContext &c, const ConvFamily &family, ConvTensor result) {
  const std::array<ConvTensor, 2> &operands = family[result].operands;
  std::array<Expr, 3> tensors;
  tensors[operands[0]] = c.x(0);
  tensors[operands[1]] = c.x(1);
  tensors[result] = cast(c.dy(), c.type().dtype);

  Exprs gradients;
  for (const ConvTensor wanted : operands) {
    Attrs attrs = c.attrs().without(attr::dstType).without(attr::shape);
    if (wanted != Features)
      attrs.set({attr::shape, tensors[wanted].shape()});
    const ConvForm &form = family[wanted];
    gradients.push_back(c.build.create(
        form.op, {tensors[form.operands[0]], tensors[form.operands[1]]}, std::move(attrs)));
  }
  return gradients;
}

} // namespace

Rules contractionRules() {
  Rules rules{
      {Op::MatMul, unread::x2 | unread::results, matMulGrad},
      {Op::BatchMatMul, unread::x2 | unread::results, matMulGrad},
  };
  for (const ConvFamily &family : convFamilies)
    for (const ConvTensor result : {Image, Filter, Features})
      rules.push_back({family[result].op, unread::results,
                       [&family, result](RuleContext &c) { return convGrad(c, family, result); }});
  return rules;
}

} // namespace gradfuse::autodiff
