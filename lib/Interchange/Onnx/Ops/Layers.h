// The parts of plain layers that their fused and quantized forms are built from.
#pragma once

#include "Onnx/Ops/Families.h"

#include <functional>

namespace gradfuse::onnx {

/// What a Conv with the node's attributes makes of these operands. The bias may be null.
Expr convolutionOf(const NodeView &node, Expr x, Expr filter, Expr bias);
/// What a Gemm makes of the node's inputs and attributes.
Expr gemmOf(const NodeView &node);

using Activation = std::function<Expr(Expr)>;
/// Gives a coefficient of an activation, or else the default that it is passed.
using Coefficient = llvm::function_ref<double(double otherwise)>;

/// An activation that an attribute names, in any case. It asks for its first coefficient and then
/// for its second, as far as it has them.
Activation activationNamed(std::string_view spelling, Coefficient first, Coefficient second);

/// Hands out an attribute's floats in order.
class Coefficients {
public:
  Coefficients(const NodeView &node, std::string_view name) : values_(node.reals(name)) {}
  double operator()(double otherwise) {
    return used_ < values_.size() ? values_[used_++] : otherwise;
  }

private:
  std::vector<double> values_;
  std::size_t used_ = 0;
};

/// [batch, sequence, heads * size] as [batch, sequence, heads, size], with the number of heads from
/// that attribute.
Expr unpackHeads(const NodeView &node, Expr x, std::string_view attribute);
/// [batch, heads, sequence, size] as [batch, sequence, heads * size].
Expr packHeads(Expr x);

/// The outputs of onnxruntime's Attention, from the queries, keys and values side by side on the
/// last of three axes. The other operands may be null.
Bindings attentionOfProjections(const NodeView &node, Expr projected, Expr mask, Expr past,
                                Expr bias);

/// The outputs of onnxruntime's EmbedLayerNormalization. `decode` gives the floats for a part of a
/// table, or for a whole vector. The positions may be null.
Bindings normalizedEmbeddings(const NodeView &node, Expr positions,
                              llvm::function_ref<Expr(std::size_t input, Expr part)> decode);

/// x over the root of its mean square, from `axis` on, and the reciprocal of that root. Both are
/// widened from 16 bits.
std::pair<Expr, Expr> rmsNormalized(Expr x, std::int64_t axis, double epsilon);

struct Moments {
  Moments(Expr x, IntsRef axes)
      : mean(reduceMean(x, axes, true)), centered(x - mean),
        variance(reduceMean(absolutePower(centered, 2), axes, true)) {}
  Expr mean, centered, variance;
};

} // namespace gradfuse::onnx
