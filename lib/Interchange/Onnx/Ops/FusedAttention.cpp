// onnxruntime's attention layers, as its CPU kernels compute them.
#include "Onnx/Ops/Layers.h"

#include <cmath>
#include <limits>

namespace gradfuse::onnx {
namespace {

struct AttentionOperands {
  /// [batch, heads, sequence, size]. The keys and values start with `past` earlier ones.
  Expr query, key, value;
  std::int64_t past = 0;
  /// These two may be null.
  Expr mask{}, bias{};

  void prepend(Expr pastKey, Expr pastValue) {
    past = pastKey.dim(2);
    key = concat({pastKey, key}, 2);
    value = concat({pastValue, value}, 2);
  }
};

/// Which keys are no padding. The mask holds that for each key, or for each query and key, or it is
/// a list of where each row's keys end, and perhaps then of where they start.
Expr unpaddedKeys(const AttentionOperands &in) {
  const std::int64_t batch = in.query.dim(0), queries = in.query.dim(2), keys = in.key.dim(2);
  const Expr mask = cast(in.mask, DType::Int64);
  if (mask.shape() == Shape{batch, queries, keys})
    return unsqueeze(greater(mask, 0), 1);
  if (mask.shape() == Shape{batch, keys})
    return reshape(greater(mask, 0), {batch, 1, 1, keys});
  if (mask.shape() != Shape{batch} && mask.shape() != Shape{2 * batch})
    fail("a mask of the shape {} is not supported; use [{}], [{}], [{},{}] or [{},{},{}]",
         toString(mask.shape()), batch, 2 * batch, batch, keys, batch, queries, keys);
  const Expr key = iota(mask.builder(), keys, 3, 4);
  const Expr beforeEnd = less(key, alongAxis(slice(mask, 0, 0, batch), 0, 4));
  if (mask.dim(0) == batch)
    return beforeEnd;
  return logicalAnd(beforeEnd,
                    greaterEqual(key, alongAxis(slice(mask, 0, batch, 2 * batch), 0, 4)));
}

/// Masks are finite, so a query that sees only padding still attends to it.
Expr attendAsFused(const NodeView &node, const AttentionOperands &in) {
  Builder &build = node.builder();
  const DType dtype = in.query.dtype();
  // In 16 bits, a score must still fit below the lowest mask.
  const double lowest = isHalf(dtype) ? -0x1.8p15 : std::numeric_limits<float>::lowest();
  const Expr zero = build.scalar(dtype, 0);
  Expr bias;
  if (in.mask)
    bias = where(unpaddedKeys(in), zero, std::max(node.real("mask_filter_value", -1e4), lowest));
  if (const std::int64_t queries = in.query.dim(2); node.flag("unidirectional") && queries > 1) {
    if (in.past + queries != in.key.dim(2))
      fail("attribute 'unidirectional' is supported only with a new key for each query, but there "
           "are {} for {}",
           in.key.dim(2) - in.past, queries);
    const Expr isVisible =
        lessEqual(diagonalNumbers(build, queries, in.key.dim(2)), static_cast<double>(in.past));
    bias = where(isVisible, bias ? bias : zero, lowest);
  }
  if (in.bias)
    bias = bias ? bias + in.bias : in.bias;

  Values operands{in.query, in.key, in.value};
  if (bias)
    operands.push_back(bias);
  const double given = node.real("scale", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(in.query.dim(3));
  return packHeads(build.create(Op::Attention, operands, {{attr::scale, scale}}));
}

Expr fusedHeads(const NodeView &node, Expr x) {
  return moveAxis(unpackHeads(node, x, "num_heads"), 2, 1);
}

Bindings importProjectingAttention(const NodeView &node) {
  node.refuseInput(6, "past_sequence_length");
  const Expr projected = numpyMatMul(node.input(0, 3), node.input(1, 2));
  return attentionOfProjections(node, node.has(2) ? projected + node.input(2, 1) : projected,
                                node.optionalInput(3), node.optionalInput(4),
                                node.has(5) ? node.input(5, 4) : Expr());
}

/// The queries, keys and values as [batch, sequence, heads * size]. The first or the second input
/// may hold the later ones too, as [batch, sequence, heads, 3 or 2, size].
Exprs projectionsOf(const NodeView &node) {
  Exprs parts;
  for (std::size_t index = 0; index < 3; ++index) {
    if (node.has(index) && node.input(index).rank() == 5)
      for (const Expr part : unstack(node.input(index), 3))
        parts.push_back(flattenFrom(part, 2));
    else if (node.has(index))
      parts.push_back(node.input(index).rank() == 4 && index > 0 ? packHeads(node.input(index))
                                                                 : node.input(index, 3));
  }
  if (parts.size() != 3)
    fail("its first three inputs must hold queries, keys and values, but hold {} tensors",
         parts.size());
  return parts;
}

Bindings importMultiHeadAttention(const NodeView &node) {
  node.refuseInput(8, "past_sequence_length");
  node.refuseInput(9, "cache_indirection");
  Exprs parts = projectionsOf(node);
  if (node.has(3)) {
    const Exprs biases =
        split(node.input(3, 1), 0, {parts[0].dim(2), parts[1].dim(2), parts[2].dim(2)});
    // Keys and values that come in heads are from a cache, and have had their bias.
    const bool isCached = node.has(1) && node.input(1).rank() == 4;
    for (std::size_t index = 0; index < (isCached ? 1 : 3); ++index)
      parts[index] = parts[index] + biases[index];
  }
  AttentionOperands in{fusedHeads(node, parts[0]), fusedHeads(node, parts[1]),
                       fusedHeads(node, parts[2])};
  if (node.has(6) || node.has(7))
    in.prepend(node.input(6, 4), node.input(7, 4));
  in.mask = node.optionalInput(4);
  in.bias = node.has(5) ? node.input(5, 4) : Expr();
  return {attendAsFused(node, in), in.key, in.value};
}

} // namespace

Bindings attentionOfProjections(const NodeView &node, Expr projected, Expr mask, Expr past,
                                Expr bias) {
  node.refuseFlag("do_rotary");
  node.refuseFlag("past_present_share_buffer");
  const Ints sizes = node.integers("qkv_hidden_sizes", Ints(3, projected.dim(2) / 3));
  if (sizes.size() != 3)
    fail("qkv_hidden_sizes is {}, but must have 3 entries", toString(sizes));
  const Exprs parts = split(projected, 2, sizes);
  AttentionOperands in{fusedHeads(node, parts[0]), fusedHeads(node, parts[1]),
                       fusedHeads(node, parts[2])};
  if (past) {
    if (past.rank() != 5 || past.dim(0) != 2)
      fail("past must be [2,batch,heads,sequence,size], but is {}", toString(past.shape()));
    const Exprs halves = unstack(past, 0);
    in.prepend(halves[0], halves[1]);
  }
  // One entry for all keys shifts their scores alike.
  if (mask && (mask.rank() != 2 || mask.dim(1) != 1))
    in.mask = mask;
  in.bias = bias;
  const Expr y = attendAsFused(node, in);
  return {y, node.wants(1) ? stack({in.key, in.value}, 0) : Expr()};
}

OpRows fusedAttentionOps() {
  return {
      // `rotary_embedding_dim` counts only under `do_rotary`.
      {"com.microsoft.Attention",
       importProjectingAttention,
       Op::Attention,
       {7, "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
           "rotary_embedding_dim scale unidirectional"}},
      {"com.microsoft.MultiHeadAttention",
       importMultiHeadAttention,
       Op::Attention,
       {10, "mask_filter_value num_heads scale unidirectional"}},
  };
}

} // namespace gradfuse::onnx
