// Ascend's kernels for BatchNorm, BatchNormGrad and LayerNormGrad.
//
// Fusion does better on the whole ops, so they are split before selection only if it will not see
// them, and otherwise afterwards if it has left them.
#include "Ascend.h"
#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/NodeRows.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/AscendAttrs.h"
#include "gradfuse/IR/Math.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target::ascend {
namespace {

/// Builds the kernels of one node. A result takes the layout of the first operand of its rank.
class NormKernels {
public:
  NormKernels(const Node &node, llvm::ArrayRef<Expr> operands) : node_(node), in_(operands) {}

  Exprs split() const {
    if (node_.op == Op::LayerNormGrad)
      return layerNormGrad();
    return node_.op == Op::BatchNorm ? batchNorm() : batchNormGrad();
  }

  Expr inferGrad() const {
    return cast(create(Op::BNInferGrad, {in_[0], in_[2], in_[4]}, {epsilon()})[0], in_[1].dtype());
  }

private:
  Attr epsilon() const { return {attr::epsilon, node_.attrs.get(attr::epsilon)}; }

  Exprs create(Op op, ValuesRef operands, Attrs attrs) const {
    Builder &build = in_[0].builder();
    if (node_.attrs.get(attr::skip))
      attrs.set({attr::skip, true});
    const Operation operation{op, std::move(attrs)};
    Types results = inferTypes(operation, build.types(operands));
    for (Type &result : results)
      if (const auto *like = llvm::find_if(in_, [&](Expr x) { return x.rank() == result.rank(); });
          like != in_.end())
        result.layout = like->type().layout;
    return build.createTyped(operation, operands, results);
  }

  /// The kernels take the variance as E[x^2] - E[x]^2, which cancels if the mean is far larger than
  /// the spread. So they get x less its mean, and that is added to the means that they return.
  Exprs batchNorm() const {
    if (!node_.attrs.get(attr::isTraining))
      return create(Op::BNInfer, idsOf(in_), {epsilon()});
    const Expr x = in_[0], sum = create(Op::BNTrainingReduce, {x}, {})[0];
    const auto uniform = [&](double number) {
      return constantAs(x.builder(), Literal::splat(sum.dtype(), sum.shape(), number),
                        sum.type().layout);
    };
    const auto times = [&](Expr a, double b) { return create(Op::Mul, {a, uniform(b)}, {})[0]; };
    const auto plus = [&](Expr a, Expr b) { return create(Op::Add, {a, b}, {})[0]; };
    const Expr shift = times(sum, static_cast<double>(x.dim(1)) /
                                      std::max(static_cast<double>(x.type().elements()), 1.0));
    const Expr one = uniform(1), zero = uniform(0);
    const Expr centred = create(Op::BNInfer, {x, one, zero, shift, zero}, {{attr::epsilon, 1}})[0];
    const Exprs sums = create(Op::BNTrainingReduce, {centred}, {});
    Values operands{centred, sums[0], sums[1], in_[1], in_[2]};
    if (!node_.attrs.get(attr::updateStatistics)) {
      const Exprs out = create(Op::BNTrainingUpdateV3, operands, {epsilon()});
      return {out[0], plus(out[1], shift), out[2]};
    }
    const double momentum = node_.attrs.get(attr::momentum);
    operands.append({in_[3], in_[4]});
    const Exprs out = create(Op::BNTrainingUpdate, operands, {epsilon(), {attr::factor, momentum}});
    const Expr mean = plus(out[3], shift), share = times(shift, momentum);
    const Expr running = cast(plus(cast(out[1], share.dtype()), share), out[1].dtype());
    return {out[0], mean, out[4], create(Op::Assign, {out[1], running}, {})[0], out[2]};
  }

  Exprs batchNormGrad() const {
    const Expr dy = in_[0], x = in_[1], scale = in_[2], mean = in_[3], variance = in_[4];
    const Exprs sums = create(Op::BNTrainingUpdateGrad, {dy, x, mean, variance}, {epsilon()});
    const Expr dx = node_.attrs.get(attr::isTraining)
                        ? create(Op::BNTrainingReduceGrad,
                                 {dy, x, sums[0], sums[1], scale, mean, variance}, {epsilon()})[0]
                        : inferGrad();
    const Expr dscale = cast(sums[0], scale.dtype());
    const Expr dbias = cast(sums[1], scale.dtype());
    return {cast(dx, x.dtype()), dscale, dbias};
  }

  Exprs layerNormGrad() const {
    const Expr x = in_[0], dy = in_[1], gamma = in_[4];
    const Attr axis{attr::axis, node_.attrs.get(attr::axis)};
    const Exprs first =
        create(Op::LayerNormXBackpropV2, {dy, x, in_[2], in_[3], gamma}, {axis, epsilon()});
    const Exprs second =
        create(Op::LayerNormBetaGammaBackpropV2, {cast(dy, gamma.dtype()), first[1]}, {axis});
    return {cast(first[0], x.dtype()), second[0], second[1]};
  }

  const Node &node_;
  llvm::ArrayRef<Expr> in_;
};

bool isSplittable(const Node &node) {
  return (node.op == Op::BatchNorm || node.op == Op::BatchNormGrad ||
          node.op == Op::LayerNormGrad) &&
         !node.attrs.get(attr::aiCpu);
}

Exprs splitNorm(Rewriter &rewriter, const Node &node) {
  return NormKernels(node, rewriter[node.operands]).split();
}

/// Whether the kernels have rows for the layouts that the whole op was given, and end in them.
bool splitsInItsLayouts(const Graph &graph, const Node &node, const OpTable &table) {
  Graph trial;
  Builder build(trial);
  Exprs operands;
  for (const ValueId operand : node.operands)
    operands.push_back(build.parameter({}, graph.type(operand)));
  return trial.types(idsOf(NormKernels(node, operands).split())) == graph.types(node.results()) &&
         llvm::none_of(trial.nodes(),
                       [&](const Node &part) { return lacksRow(trial, part, table); });
}

} // namespace

void makeInferGrad(Graph &graph, const TargetContext & /*context*/) {
  const Uses uses(graph);
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return node.op == Op::BatchNormGrad && !node.attrs.get(attr::isTraining) &&
               !uses.isUsed(node.result(1)) && !uses.isUsed(node.result(2));
      },
      [&](Rewriter &rewriter, const Node &node) {
        const Exprs operands = rewriter[node.operands];
        const Expr unread = fullLike(operands[2], 0);
        return Exprs{NormKernels(node, operands).inferGrad(), unread, unread};
      });
}

void splitNormalizations(Graph &graph, const TargetContext &context) {
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return isSplittable(node) && (context.options.level == 0 || node.attrs.get(attr::skip));
      },
      splitNorm);
}

void splitUnfusedNormalizations(Graph &graph, const TargetContext &context) {
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return isSplittable(node) && splitsInItsLayouts(graph, node, context.table());
      },
      splitNorm);
}

} // namespace gradfuse::target::ascend
