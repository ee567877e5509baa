// The fused attention ops of exports for Ascend.
#include "Common/Layers.h"
#include "MindIR/Importers.h"

#include <limits>

namespace gradfuse::mindir {
namespace {

/// Between a layout of the op and [batch, heads, length, width].
class HeadLayout {
public:
  explicit HeadLayout(const Setting &setting)
      : name_(setting.choice({"BSH", "BNSD", "SBH", "BSND"}, "BSH")) {}

  std::int64_t rank() const { return std::ssize(name_); }

  Expr toHeads(Expr x, std::int64_t width) const {
    if (rank() == 3)
      x = reshape(x, {x.dim(0), x.dim(1), x.dim(2) / width, width});
    return name_ == "BNSD" ? x : moveAxis(x, name_ == "SBH" ? 0 : 1, 2);
  }

  Expr fromHeads(Expr x) const {
    if (name_ != "BNSD")
      x = moveAxis(x, 2, name_ == "SBH" ? 0 : 1);
    return rank() == 3 ? flattenFrom(x, 2) : x;
  }

private:
  std::string_view name_;
};

/// True where a query may not see a key; null if it sees all.
Expr hiddenKeys(const Call &call, std::int64_t queries, std::int64_t keys) {
  const std::string_view mode =
      call.setting(17, "sparse_mode")
          .choice({"default", "all", "left-up causal", "right-down causal"}, "default");
  if (mode.ends_with("causal"))
    return greater(diagonalNumbers(call.builder(), queries, keys),
                   mode.starts_with("left") ? 0 : keys - queries);
  return call.optionalTensor(6, DType::Bool);
}

Value importFlashAttention(const Call &call) {
  if (call.has(5) || call.has(7) || call.has(8) || call.has(9) ||
      call.setting(11, "keep_prob").real(1) != 1)
    fail("dropout, prefixes and packed sequences are not supported; export it without them");
  const HeadLayout layout(call.setting(16, "input_layout"));
  const auto input = [&](std::size_t index) {
    return widenHalf(call.tensorOfRank(index, layout.rank(), layout.rank()));
  };
  const std::int64_t heads = requireSize("head_num", call.setting(10, "head_num").integer());
  const std::int64_t width =
      layout.rank() == 3 ? requireSize("a head's width", input(0).dim(2) / heads) : 0;
  const auto byHeads = [&](std::size_t index) {
    return sharedAmongHeads(layout.toHeads(input(index), width), heads);
  };

  Expr scores = matMul(byHeads(0), byHeads(1), false, true);
  if (call.has(3))
    scores = scores + call.tensor(3, scores.dtype());
  scores = scores * call.setting(12, "scale_value").real(1);
  if (const Expr hidden = hiddenKeys(call, scores.dim(2), scores.dim(3)))
    scores = where(hidden, std::numeric_limits<float>::lowest(), scores);
  const Expr result = layout.fromHeads(matMul(softmax(scores, -1), byHeads(2)));
  return Value::tuple({Value(), Value(), Value(), cast(result, call.tensor(0).dtype())});
}

/// (x, cos, sin). An element turns with the one in the other half, or in mode 1 with its neighbour.
Value importRotaryEmbedding(const Call &call) {
  const Expr x = call.tensorOfRank(0, 1);
  const bool byHalves =
      call.setting(3, "mode").choice({"halves", "neighbours"}, "halves") == "halves";
  Shape shape = x.shape();
  shape.back() /= 2;
  const std::int64_t axis = x.rank() - (byHalves ? 1 : 0);
  shape.insert(shape.begin() + axis, 2);
  const Exprs parts = split(reshape(x, shape), axis, {1, 1});
  const Expr turned = reshape(concat({-parts[1], parts[0]}, axis), x.shape());
  return x * call.tensor(1, x.dtype()) + turned * call.tensor(2, x.dtype());
}

} // namespace

OpRows attentionOps() {
  return {
      {"FlashAttentionScore", importFlashAttention, Op::BatchMatMul},
      {"RotaryPositionEmbedding", importRotaryEmbedding, Op::Mul},
  };
}

} // namespace gradfuse::mindir
