// Rules of pools, softmaxes, normalizations and losses. Their gradient ops stay whole, for the
// target's kernels and for fusion's expansions.
#include "Rule.h"

#include "gradfuse/IR/Attention.h"

namespace gradfuse::autodiff {
namespace {

bool isVolume(const RuleContext &c) { return c.type().rank() == 5; }

Exprs maxPoolGrad(RuleContext &c) {
  const Op op = isVolume(c) ? Op::MaxPool3DGrad : Op::MaxPoolGrad;
  return {c.build.create(op, {c.x(), c.y(), c.dy()}, c.attrs())};
}

Exprs maxPoolGradGrad(RuleContext &c) {
  const auto flatten = [](Expr x) {
    return reshape(x, {x.dim(0), x.dim(1), elementCount(IntsRef(x.shape()).drop_front(2))});
  };
  const Expr positions = c.build.createAll({Op::MaxPoolWithArgmax, c.attrs()}, {c.x()})[1];
  const Expr picked =
      c.build.create(Op::GatherD, {flatten(c.dy()), flatten(positions)}, {{attr::axis, 2}});
  return {noGrad, noGrad, reshape(picked, c.shape(2))};
}

Exprs avgPoolGrad(RuleContext &c) {
  const Op op = isVolume(c) ? Op::AvgPool3DGrad : Op::AvgPoolGrad;
  return {c.build.create(op, {c.dy()}, c.attrs().with({attr::shape, c.shape()}))};
}

Exprs avgPoolGradGrad(RuleContext &c) {
  const Op op = isVolume(c) ? Op::AvgPool3D : Op::AvgPool;
  return {c.build.create(op, {c.dy()}, c.attrs().without(attr::shape))};
}

Exprs biasAddGrad(RuleContext &c) { return {c.dy(), unary(Op::BiasAddGrad, c.dy())}; }

template <Op GradOp> Exprs softmaxGrad(RuleContext &c) {
  return {c.build.create(GradOp, {c.y(), c.dy()}, c.attrs())};
}

/// Adds to `dx` what flows back from a normalization's results 1 and 2, the mean and the variance
/// over `axes`. Few models read those.
Expr plusStatisticsGrad(RuleContext &c, Expr dx, IntsRef axes) {
  if (!c.hasGrad(1) && !c.hasGrad(2))
    return dx;
  const Shape kept = keptShape(c.shape(), axes);
  const Expr mean = reshape(c.y(1), kept);
  const Expr centred = cast(c.x(), mean.dtype()) - mean;
  const Expr sum = reshape(c.dy(1), kept) + reshape(c.dy(2), kept) * 2 * centred;
  return dx + cast(sum / static_cast<double>(reducedCount(c.shape(), axes)), dx.dtype());
}

Exprs layerNormGrad(RuleContext &c) {
  Exprs gradients =
      c.build.createAll({Op::LayerNormGrad, c.attrs()}, {c.x(), c.dy(), c.y(2), c.y(1), c.x(1)});
  const Ints axes = axisRange(c.attrs().get(attr::axis), c.type().rank());
  gradients[0] = plusStatisticsGrad(c, gradients[0], axes);
  return gradients;
}

/// Running statistics are kept, not learned: no gradient flows back through their update.
Exprs batchNormGrad(RuleContext &c) {
  const bool training = c.attrs().get(attr::isTraining);
  const double epsilon = c.attrs().get(attr::epsilon);
  const Expr scale = c.x(1), mean = training ? c.y(1) : c.x(3),
             variance = training ? c.y(2) : c.x(4);
  const Exprs gradients = c.build.createAll(
      {Op::BatchNormGrad, {{attr::epsilon, epsilon}, {attr::isTraining, training}}},
      {c.dy(), c.x(), scale, mean, variance});
  const Expr dx = gradients[0], dscale = gradients[1], dbias = gradients[2];
  if (training) {
    Ints axes = axisRange(0, c.type().rank());
    axes.erase(axes.begin() + 1);
    return {plusStatisticsGrad(c, dx, axes), dscale, dbias, noGrad, noGrad};
  }
  const Expr spread = cast(variance, scale.dtype()) + epsilon;
  return {dx, dscale, dbias, -dbias * scale * rsqrt(spread), dscale * scale / spread * -0.5};
}

/// A trained bias needs the gradient of every score, so its backward pass is spelled out.
Exprs attentionGrad(RuleContext &c) {
  if (c.attrs().get(attr::keepsSums))
    return throughExpansion(c);
  Exprs operands{c.dy()};
  for (std::size_t index = 0; index < c.operandCount(); ++index)
    operands.push_back(c.x(index));
  Exprs gradients = c.operandCount() > 3 && c.needsGrad(3)
                        ? attentionGradients(c.attrs(), operands)
                        : c.build.createAll({Op::AttentionGrad, c.attrs()}, idsOf(operands));
  gradients.resize(c.operandCount(), noGrad);
  return gradients;
}

Exprs sparseEntropyGrad(RuleContext &c) {
  if (c.attrs().get(attr::isGrad))
    return throughExpansion(c);
  return {c.build.create(c.operation().op, {c.x(0), c.x(1)}, {{attr::isGrad, true}}) * c.dy(),
          noGrad};
}

Exprs binaryEntropyGrad(RuleContext &c) {
  return {c.build.create(Op::SigmoidCrossEntropyWithLogitsGrad, {c.x(0), c.x(1), c.dy()}),
          -c.x(0) * c.dy()};
}

/// The expansion's sigmoid overflows for a very negative logit, and its gradient would be NaN.
Exprs binaryEntropyGradGrad(RuleContext &c) {
  const Expr chance = unary(Op::Sigmoid, widenHalf(c.x(0)));
  const Expr dy = widenHalf(c.dy()), scaled = dy * widenHalf(c.x(2));
  return {binary(Op::SigmoidGrad, chance, scaled), -scaled, dy * (chance - widenHalf(c.x(1)))};
}

} // namespace

Rules networkRules() {
  return {
      {Op::MaxPool, unread::none, maxPoolGrad},
      {Op::MaxPool3D, unread::none, maxPoolGrad},
      {Op::MaxPoolWithArgmax, unread::none, maxPoolGrad},
      {Op::MaxPoolGrad, unread::all & ~unread::x0, maxPoolGradGrad},
      {Op::MaxPool3DGrad, unread::all & ~unread::x0, maxPoolGradGrad},
      {Op::AvgPool, unread::all, avgPoolGrad},
      {Op::AvgPool3D, unread::all, avgPoolGrad},
      {Op::AvgPoolGrad, unread::all, avgPoolGradGrad},
      {Op::AvgPool3DGrad, unread::all, avgPoolGradGrad},
      {Op::BiasAdd, unread::all, biasAddGrad},
      {Op::Softmax, unread::operands, softmaxGrad<Op::SoftmaxGrad>},
      {Op::LogSoftmax, unread::operands, softmaxGrad<Op::LogSoftmaxGrad>},
      {Op::LayerNorm, unread::x2, layerNormGrad},
      {Op::BatchNorm, unread::x2, batchNormGrad},
      {Op::Attention, unread::results, attentionGrad},
      {Op::SparseSoftmaxCrossEntropyWithLogits, unread::results, sparseEntropyGrad},
      {Op::SigmoidCrossEntropyWithLogits, unread::results, binaryEntropyGrad},
      {Op::SigmoidCrossEntropyWithLogitsGrad, unread::results, binaryEntropyGradGrad},
  };
}

} // namespace gradfuse::autodiff
