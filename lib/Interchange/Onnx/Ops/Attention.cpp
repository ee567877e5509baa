// Attention and RotaryEmbedding. Both work on [batch, heads, sequence, size], and also take the
// heads packed as [batch, sequence, heads * size].
#include "Common/Layers.h"
#include "Onnx/Ops/Layers.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gradfuse::onnx {
namespace {

constexpr double maskedOut = -std::numeric_limits<double>::infinity();

enum AttentionInput : std::size_t { Query, Key, Value, Mask, PastKey, PastValue, ValidKeys };

Expr headsOf(const NodeView &node, std::size_t input, std::string_view attribute) {
  if (node.input(Query).rank() != 3)
    return node.input(input, 4);
  return moveAxis(unpackHeads(node, node.input(input, 3), attribute), 2, 1);
}

Expr withPast(const NodeView &node, std::size_t input, std::size_t past) {
  const Expr current = headsOf(node, input, "kv_num_heads");
  return node.has(past) ? concat({node.input(past, 4), current}, 2) : current;
}

std::int64_t windowSize(const NodeView &node, std::string_view attribute) {
  const std::int64_t size = node.integer(attribute, -1);
  if (size < -1)
    fail("{} must be -1 or more, not {}", attribute, size);
  return std::min(size, maxElements);
}

/// Which keys a query may see by position alone. Null if it may see all.
Expr visibleKeys(const NodeView &node, std::int64_t queries, std::int64_t keys) {
  Builder &build = node.builder();
  const Expr key = iota(build, keys, 3, 4);
  Expr query = iota(build, queries, 2, 4), visible;
  const auto require = [&](Expr holds) { visible = visible ? logicalAnd(visible, holds) : holds; };
  // The queries are the last of the keys that a cache holds.
  if (node.has(ValidKeys)) {
    const Expr valid = alongAxis(cast(node.input(ValidKeys, 1), DType::Int64), 0, 4);
    require(less(key, valid));
    query = query + (valid - queries);
  } else if (node.has(PastKey)) {
    query = query + node.input(PastKey).dim(2);
  }
  if (node.flag("is_causal"))
    require(lessEqual(key, query));
  if (const std::int64_t left = windowSize(node, "left_window_size"); left >= 0)
    require(greaterEqual(key, query - left));
  if (const std::int64_t right = windowSize(node, "right_window_size"); right >= 0)
    require(lessEqual(key, query + right));
  return visible;
}

/// What is added to the scores. Null if nothing is.
Expr attentionBias(const NodeView &node, Expr scores) {
  const Expr zero = node.builder().scalar(scores.dtype(), 0);
  Expr bias;
  if (const Expr mask = node.optionalInput(Mask)) {
    bias = mask.dtype() == DType::Bool ? where(mask, zero, maskedOut) : cast(mask, scores.dtype());
    // From opset 24 on a short mask hides the keys that it lacks, even if it could broadcast.
    if (bias.rank() > 0 && bias.dim(-1) < scores.dim(3) &&
        (node.opset() >= 24 || bias.dim(-1) != 1)) {
      Ints pads(2 * bias.rank(), 0);
      pads.back() = scores.dim(3) - bias.dim(-1);
      bias = pad(bias, pads, maskedOut);
    }
    if (broadcastShapes(bias.shape(), scores.shape()) != scores.shape())
      fail("the mask {} does not broadcast to {}", toString(mask.shape()),
           toString(scores.shape()));
  }
  const Expr visible = visibleKeys(node, scores.dim(2), scores.dim(3));
  return visible ? where(visible, bias ? bias : zero, maskedOut) : bias;
}

/// A query that sees no key gets zeros, and so does its gradient.
Expr attentionWeights(const NodeView &node, Expr logits, Expr bias) {
  const DType dtype = logits.dtype();
  logits = cast(logits, node.dtype("softmax_precision", dtype));
  const bool alwaysSeesKey =
      !node.has(Mask) && !node.has(ValidKeys) && windowSize(node, "left_window_size") < 0;
  if (alwaysSeesKey)
    return cast(softmax(logits, -1), dtype);
  const Expr best = bias.rank() > 0 ? reduce(Op::ReduceMax, bias, {-1}, true) : bias;
  const Expr blind = equal(best, maskedOut);
  return cast(where(blind, 0, softmax(where(blind, 0, logits), -1)), dtype);
}

Bindings importAttention(const NodeView &node) {
  if (node.has(PastKey) != node.has(PastValue) || (node.has(PastKey) && node.has(ValidKeys)))
    fail("past_key and past_value go together, and not with nonpad_kv_seqlen");
  const Expr query = headsOf(node, Query, "q_num_heads");
  const Expr key = withPast(node, Key, PastKey), value = withPast(node, Value, PastValue);
  const std::int64_t heads = query.dim(1);

  // Scaling both sides first keeps a 16-bit product from overflowing.
  const double scale = node.real("scale", 1 / std::sqrt(query.dim(3)));
  const double root = std::sqrt(std::abs(scale));
  const Expr scores =
      matMul(query * std::copysign(root, scale), sharedAmongHeads(key * root, heads), false, true);
  const double cap = node.real("softcap", 0);
  const Expr capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  const Expr bias = attentionBias(node, scores);
  const Expr logits = bias ? capped + bias : capped;
  const Expr weights = attentionWeights(node, logits, bias);

  Expr y = matMul(weights, sharedAmongHeads(cast(value, weights.dtype()), heads));
  if (node.input(Query).rank() == 3)
    y = packHeads(y);
  const std::array stages{scores, capped, logits, weights};
  const std::int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages))
    fail("qk_matmul_output_mode must be 0 to 3, not {}", stage);
  // ONNX 1.21 adds the bias before the cap and numbers these stages so; later releases after it.
  const bool ambiguous = (stage == 1 && (bias || cap > 0)) || (stage == 2 && bias && cap > 0);
  if (ambiguous && node.wants(3) && node.opset() < 25)
    fail("before opset 25, releases of ONNX disagree on qk_matmul_output_mode {} beside a mask or "
         "a softcap; export with opset 25, or without that output",
         stage);
  return {y, key, value, stages[stage]};
}

/// Turns the pairs of each head. `rowsOf` gives the cosines (0) or sines (1) for each token.
Expr rotatedHeads(const NodeView &node, Expr x, llvm::function_ref<Expr(std::size_t)> rowsOf) {
  const std::int64_t size = x.dim(3), given = node.integer("rotary_embedding_dim", 0);
  const std::int64_t rotated = given == 0 ? size : given, half = rotated / 2;
  if (rotated < 0 || rotated > size || rotated % 2 != 0)
    fail("{} of a head's {} elements cannot be rotated in pairs", rotated, size);
  const auto table = [&](std::size_t which) {
    const Expr rows = rowsOf(which);
    if (rows.dim(2) != half)
      fail("the caches must have {} columns, not {}", half, rows.dim(2));
    return unsqueeze(rows, node.input(0).rank() == 3 ? 2 : 1);
  };
  const Expr cosine = table(0), sine = table(1);

  const bool interleaved = node.flag("interleaved");
  const Expr first = interleaved ? slice(x, 3, 0, rotated, 2) : slice(x, 3, 0, half);
  const Expr second = interleaved ? slice(x, 3, 1, rotated, 2) : slice(x, 3, half, rotated);
  Exprs parts{cosine * first - sine * second, sine * first + cosine * second};
  if (interleaved)
    parts = {reshape(stack(parts, 4), {x.dim(0), x.dim(1), x.dim(2), rotated})};
  if (rotated < size)
    parts.push_back(slice(x, 3, rotated, size));
  return reshape(concat(parts, 3), node.input(0).shape());
}

Expr headsToRotate(const NodeView &node) {
  return node.input(0).rank() == 3 ? unpackHeads(node, node.input(0), "num_heads")
                                   : node.input(0, 4);
}

Bindings importRotaryEmbedding(const NodeView &node) {
  return {rotatedHeads(node, headsToRotate(node), [&](std::size_t which) {
    return node.has(3) ? gather(node.input(1 + which, 2), node.input(3, 2), 0)
                       : node.input(1 + which, 3);
  })};
}

/// onnxruntime's form. The caches may give the size of a head, and one position that of the first
/// token.
Bindings importFusedRotaryEmbedding(const NodeView &node) {
  node.refuseFlag("is_packed_batching");
  if (node.real("scale", 1) != 1)
    fail("attribute 'scale' is not supported; scale the caches instead");
  const Expr input = node.inputOfRankAtLeast(0, 3);
  const std::int64_t size = 2 * requireSize("the width of the caches", node.input(2, 2).dim(1));
  const Expr x = input.rank() == 3 && node.integer("num_heads", 0) == 0
                     ? reshape(input, {input.dim(0), input.dim(1), input.dim(2) / size, size})
                     : headsToRotate(node);
  const Expr positions = node.input(1).rank() < 2 ? reshape(node.input(1), {}) +
                                                        iota(node.builder(), input.dim(-2), 1, 2)
                                                  : node.input(1, 2);
  return {rotatedHeads(
      node, x, [&](std::size_t which) { return gather(node.input(2 + which, 2), positions, 0); })};
}

} // namespace

Expr unpackHeads(const NodeView &node, Expr x, std::string_view attribute) {
  const std::int64_t heads = node.integer(attribute);
  if (heads < 1 || x.dim(2) % heads != 0)
    fail("{} is {}, which does not divide the hidden size {}", attribute, heads, x.dim(2));
  return reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads});
}

Expr packHeads(Expr x) { return flattenFrom(moveAxis(x, 1, 2), 2); }

OpRows attentionOps() {
  return {{"Attention", importAttention, Op::BatchMatMul},
          {"RotaryEmbedding", importRotaryEmbedding, Op::Mul},
          {"com.microsoft.RotaryEmbedding",
           importFusedRotaryEmbedding,
           Op::Mul,
           {4, "interleaved is_packed_batching num_heads rotary_embedding_dim scale"}}};
}

} // namespace gradfuse::onnx
