// Finds attention from its last product backwards: past dropout to a Softmax, and from there past
// masks and scales to the product of queries and keys.
#include "gradfuse/Transforms/Transforms.h"

#include "Match.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <map>

namespace gradfuse {
namespace {

/// A mask that is added to the scores, or one that replaces some of them by `fill`.
struct MaskTerm {
  ValueId mask;
  /// What the scores are multiplied by afterwards.
  double scale;
  std::optional<double> fill{};
  bool fillsWhereTrue = false;
};

struct AttentionMatch {
  const Node *scores = nullptr, *dropout = nullptr;
  double scale = 1;
  llvm::SmallVector<MaskTerm, 2> masks{};
  /// Which rows of the weights are replaced by zeros.
  ValueId zeroedRows{};
  /// The scores, if those rows are the ones in which all of them are -inf.
  ValueId guardedScores{};
  /// The shape of the scores where masks meet them. Reshapes may regroup its leading axes.
  Shape shape{};
};

IntsRef headsOf(IntsRef matrices) { return matrices.drop_back(2); }

bool isPlainProduct(const Node &node) {
  return (node.op == Op::BatchMatMul || node.op == Op::MatMul) && node.operands.size() == 2 &&
         !node.attrs.get(attr::transposeA) && !node.attrs.has(attr::dstType);
}

Expr comparedWithMinusInfinity(Expr x) {
  return otherOperand(x, Op::Equal, [](Expr y) { return uniformValue(y) == -HUGE_VAL; });
}

/// What x is the largest of in each row, if it is that.
Expr rowsOfMaximum(Expr x) {
  const Expr rows = firstOperand(x, Op::ReduceMax);
  return rows && attrsOfProducer(x).get(attr::keepDims) &&
                 attrsOfProducer(x).get(attr::axes) == Ints{rows.rank() - 1}
             ? rows
             : Expr();
}

/// Whether `rows` says where x is -inf throughout, as Attention finds out by itself. The second
/// spelling is that of PyTorch's decompositions.
bool findsBlindRows(Expr rows, Expr x) {
  const Expr isSeen = rowsOfMaximum(firstOperand(rows, Op::LogicalNot));
  return sameValue(rowsOfMaximum(comparedWithMinusInfinity(rows)), x) ||
         sameValue(comparedWithMinusInfinity(firstOperand(isSeen, Op::LogicalNot)), x);
}

class AttentionMatcher {
public:
  AttentionMatcher(Graph &graph, llvm::ArrayRef<std::string> keptNames)
      : graph_(graph), build_(graph), readers_(graph, 0) {
    for (const Output &output : graph.outputs)
      ++readers_[output.value];
    for (const Node &node : llvm::reverse(graph.nodes())) {
      bool isLive = hasEffect(node);
      for (const ValueId result : node.results()) {
        const Name &name = graph.name(result);
        readers_[result] += !name.empty() && llvm::is_contained(keptNames, name.str()) ? 1 : 0;
        isLive |= readers_[result] > 0;
      }
      for (const ValueId operand : node.operands)
        readers_[operand] += isLive ? 1 : 0;
    }
  }

  std::optional<AttentionMatch> matchAt(const Node &product) {
    if (!isPlainProduct(product) || product.attrs.get(attr::transposeB))
      return std::nullopt;
    const Type &weights = graph_.type(product.operands[0]);
    AttentionMatch match;
    if (widenHalf(weights.dtype) != DType::Float32 || weights.elements() == 0 ||
        headsOf(weights.shape) != headsOf(graph_.type(product.result()).shape) ||
        !matchWeights(build_(product.operands[0]), match) ||
        graph_.type(match.scores->result()).dtype != weights.dtype || !hasExactMasks(match))
      return std::nullopt;
    if (match.shape.empty())
      match.shape = graph_.type(match.scores->result()).shape;
    return match;
  }

private:
  static constexpr int longestChain = 12;

  /// The node that makes x, if x is its first result and only the attention reads it.
  const Node *soleProducer(Expr x, const AttentionMatch &match) const {
    const int ownReaders = x.id() == match.guardedScores ? 2 : 1;
    const Node *node = graph_.producer(x);
    const auto isUnread = [&](ValueId other) { return other == x.id() || readers_[other] == 0; };
    return node && node->result() == x.id() && readers_[x] == ownReaders &&
                   x.type().layout == Layout{} && llvm::all_of(node->results(), isUnread)
               ? node
               : nullptr;
  }

  /// Whether the node leaves each matrix as it is.
  bool keepsMatrices(const Node &node) const {
    if (node.op != Op::Cast && node.op != Op::Reshape && node.op != Op::BroadcastTo)
      return false;
    const Type &from = graph_.type(node.operands[0]), &to = graph_.type(node.result());
    return widenHalf(from.dtype) == DType::Float32 && from.rank() >= 2 &&
           from.elements() == to.elements() &&
           IntsRef(from.shape).take_back(2) == IntsRef(to.shape).take_back(2);
  }

  static bool meetsMasksAt(Expr x, AttentionMatch &match) {
    if (match.shape.empty())
      match.shape = x.shape();
    return match.shape == x.shape();
  }

  bool matchWeights(Expr x, AttentionMatch &match) {
    for (int length = 0; length < longestChain; ++length) {
      const Node *node = soleProducer(x, match);
      if (node == nullptr)
        return false;
      const Exprs in = build_.exprs(node->operands);
      if (node->op == Op::Softmax) {
        if (const Exprs guard = operandsOf(in[0], Op::Select); !guard.empty() &&
                                                               guard[0].id() == match.zeroedRows &&
                                                               findsBlindRows(guard[0], guard[2]))
          match.guardedScores = guard[2];
        return node->attrs.get(attr::axis) == x.rank() - 1 && matchScores(in[0], match, 0);
      }
      if (node->op == Op::Dropout && !match.dropout) {
        match.dropout = node;
      } else if (node->op == Op::Select) {
        if (match.zeroedRows || uniformValue(in[1]) != 0.0 || in[2].shape() != x.shape() ||
            (in[0].rank() > 0 && in[0].dim(-1) != 1) || !meetsMasksAt(x, match))
          return false;
        match.zeroedRows = in[0];
      } else if (!keepsMatrices(*node)) {
        return false;
      }
      x = in[node->op == Op::Select ? 2 : 0];
    }
    return false;
  }

  bool matchScores(Expr x, AttentionMatch &match, int length) {
    const Node *node = length < longestChain ? soleProducer(x, match) : nullptr;
    if (node == nullptr)
      return false;
    if (isPlainProduct(*node)) {
      match.scores = node;
      return true;
    }
    for (std::size_t side = 0; side < std::min<std::size_t>(node->operands.size(), 3); ++side) {
      const Expr inner = build_(node->operands[side]);
      if (AttentionMatch longer = match;
          stepInto(*node, side, longer) && matchScores(inner, longer, length + 1)) {
        match = std::move(longer);
        return true;
      }
    }
    return false;
  }

  /// Notes what the node does to the scores, if they are that operand.
  bool stepInto(const Node &node, std::size_t side, AttentionMatch &match) {
    if (keepsMatrices(node))
      return true;
    const Exprs in = build_.exprs(node.operands);
    if (in[side].type() != graph_.type(node.result()))
      return false;
    if (node.op == Op::Add) {
      match.masks.push_back({in[1 - side], match.scale});
      return meetsMasksAt(in[side], match);
    }
    if (node.op == Op::Select) {
      const std::optional<double> fill = uniformValue(in[3 - side]);
      // Those rows become zeros later, whatever they hold here.
      const bool isMoot = side == 2 && in[0].id() == match.zeroedRows;
      if (fill && !isMoot)
        match.masks.push_back({in[0], match.scale, *fill * match.scale, side == 2});
      return fill && meetsMasksAt(in[side], match);
    }
    const bool divides = (node.op == Op::RealDiv || node.op == Op::Div) && side == 0;
    const std::optional<double> factor =
        node.op == Op::Mul || divides ? uniformValue(in[1 - side]) : std::nullopt;
    if (!factor || !(*factor > 0) || !std::isfinite(*factor))
      return false;
    match.scale *= divides ? 1 / *factor : *factor;
    return true;
  }

  /// Replacing a score equals adding to it only if the fill swamps every score. Beside another
  /// mask, a finite fill could tie with a score that keeps its gradient.
  static bool hasExactMasks(const AttentionMatch &match) {
    return llvm::all_of(match.masks, [&](const MaskTerm &term) {
      return !term.fill || *term.fill == -HUGE_VAL ||
             (match.masks.size() == 1 && *term.fill <= -1e8 && *term.fill > -HUGE_VALF);
    });
  }

  const Graph &graph_;
  Builder build_;
  /// How often live nodes and outputs read each value.
  ValueTable<int> readers_;
};

/// Takes constant factors off x, and multiplies `scale` by them.
Expr withoutFactors(Expr x, double &scale) {
  while (const Expr inner = otherOperand(x, Op::Mul, uniformValue)) {
    const double factor = *uniformValue(besideValue(x, Op::Mul, inner));
    if (inner.shape() != x.shape() || !std::isfinite(scale * factor))
      break;
    scale *= factor;
    x = inner;
  }
  return x;
}

class AttentionBuilder {
public:
  AttentionBuilder(Rewriter &rewriter, const AttentionMatch &match)
      : rewriter_(rewriter), match_(match), scale_(match.scale) {}

  Expr build(const Node &product) {
    const Graph &source = rewriter_.source();
    const Node &scores = *match_.scores;
    const Shape &scoresShape = source.type(scores.result()).shape;
    const Shape &shape = source.type(product.result()).shape;
    queries_ = regrouped(withoutFactors(rewriter_[scores.operands[0]], scale_), scoresShape);
    Expr keys = withoutFactors(rewriter_[scores.operands[1]], scale_);
    if (!scores.attrs.get(attr::transposeB)) {
      Ints order = axisRange(0, keys.rank());
      std::swap(order.back(), order[order.size() - 2]);
      keys = transpose(keys, order);
    }
    for (const MaskTerm &term : match_.masks)
      addMask(term);
    Expr zeroedRows =
        match_.zeroedRows && !match_.guardedScores ? rewriter_[match_.zeroedRows] : Expr();
    if (const Exprs guard = bias_ ? operandsOf(bias_, Op::Select) : Exprs();
        !guard.empty() && sameValue(guard[0], zeroedRows) && guard[2].shape() == bias_.shape())
      bias_ = guard[2];
    if (bias_ && findsBlindRows(zeroedRows, bias_))
      zeroedRows = {};

    Values operands{queries_, regrouped(keys, scoresShape)};
    operands.push_back(regrouped(rewriter_[product.operands[1]], shape));
    if (bias_)
      operands.push_back(bias_);
    Attrs attrs{{attr::scale, scale_}};
    if (match_.dropout)
      attrs.set({attr::keepProb, match_.dropout->attrs.get(attr::keepProb)});
    const Expr y = rewriter_.builder().create(Op::Attention, operands, attrs);
    return reshape(zeroedRows ? where(zeroedRows, 0, y) : y, shape);
  }

private:
  /// Gives an operand of a product of that shape the leading axes that the masks go by.
  Expr regrouped(Expr x, IntsRef product) const {
    if (headsOf(product) == headsOf(match_.shape))
      return x;
    const auto withHeadsOf = [&](IntsRef matrices) {
      Shape shape(matrices.begin(), matrices.end() - 2);
      shape.append({x.dim(-2), x.dim(-1)});
      return shape;
    };
    return reshape(broadcastTo(x, withHeadsOf(product)), withHeadsOf(match_.shape));
  }

  void addMask(const MaskTerm &term) {
    Expr mask = rewriter_[term.mask];
    if (term.fill) {
      const Expr isFilled = term.fillsWhereTrue ? mask : logicalNot(mask);
      mask = where(isFilled, rewriter_.builder().scalar(DType::Float32, *term.fill), 0);
      // A row of equal finite scores has equal weights, and gives its query no gradient.
      if (std::isfinite(*term.fill)) {
        const Expr best = mask.rank() > 0 ? reduce(Op::ReduceMax, mask, {-1}, true) : mask;
        queries_ = where(less(best, 0), 0, queries_);
      }
    } else if (term.scale != 1) {
      mask = widenHalf(mask) * term.scale;
    }
    bias_ = bias_ ? widenHalf(bias_) + widenHalf(mask) : mask;
  }

  Rewriter &rewriter_;
  const AttentionMatch &match_;
  double scale_;
  Expr queries_, bias_;
};

} // namespace

void recognizeAttention(Graph &graph, llvm::ArrayRef<std::string> keptNames) {
  if (!holdsOp(graph, Op::Softmax))
    return;
  transformBlocks(graph, [&](Graph &block) { recognizeAttention(block, keptNames); });
  AttentionMatcher matcher(graph, keptNames);
  std::map<std::uint32_t, AttentionMatch> matches;
  NodeTable<bool> isAbsorbedDropout(graph, false);
  for (const Node &node : graph.nodes()) {
    if (std::optional<AttentionMatch> match = matcher.matchAt(node)) {
      if (match->dropout)
        isAbsorbedDropout[match->dropout->id] = true;
      matches.emplace(node.id.index, std::move(*match));
    }
  }
  // A Dropout that stayed behind would use up a random stream.
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return isAbsorbedDropout[node.id] || matches.contains(node.id.index);
      },
      [&](Rewriter &rewriter, const Node &node) -> Exprs {
        if (node.op != Op::Dropout)
          return {AttentionBuilder(rewriter, matches.at(node.id.index)).build(node)};
        const Expr x = rewriter[node.operands[0]];
        return {x, rewriter.builder().splat(DType::Bool, x.shape(), 1)};
      },
      DeadNodes::Keep);
}

} // namespace gradfuse
