// Products, attention and distances. Operands take the result's type, as under autocast.
#include "Torch/Importers.h"

#include "Common/Einsum.h"
#include "Common/Layers.h"
#include "Torch/Ops/Shared.h"
#include <cmath>

namespace gradfuse::torch {
namespace {

/// The IR multiplies only floats.
Expr factorOf(const Call &call, Key key) {
  const DType dtype = call.result().dtype;
  return cast(call.tensor(key), isFloat(dtype) ? dtype : DType::Float64);
}

Results importLinear(const Call &call) {
  const Expr x = factorOf(call, 0), weight = factorOf(call, 1),
             bias = call.operand("bias", x.dtype());
  const std::int64_t features = x.dim(-1);
  const Expr rows = reshape(x, {elementCount(IntsRef(x.shape()).drop_back()), features});
  const Expr product =
      matMul(rows, weight.rank() == 1 ? unsqueeze(weight, 0) : weight, false, true);
  if (bias && bias.rank() > 1)
    return reshape(product, call.result().shape) + bias;
  return reshape(bias ? product + bias : product, call.result().shape);
}

Results importProduct(const Call &call) {
  call.ignore({"out_dtype"});
  return numpyMatMul(factorOf(call, 0), factorOf(call, 1));
}

Expr outerProduct(Expr a, Expr b) { return unsqueeze(a, 1) * b; }

Results importAddMatrixProduct(const Call &call) {
  const Expr a = factorOf(call, 1), b = factorOf(call, 2), start = factorOf(call, 0);
  Expr product = call.op() == "addr" ? outerProduct(a, b) : numpyMatMul(a, b);
  if (call.op() == "addbmm")
    product = reduceSum(product, {0}, false);
  const double alpha = call.real("alpha", 1), beta = call.real("beta", 1);
  if (alpha != 1)
    product = cast(widenHalf(product) * alpha, a.dtype());
  // With a beta of zero, even a NaN in the first operand does not count.
  return beta == 0 ? product : product + (beta == 1 ? start : start * beta);
}

Expr contract(Expr a, IntsRef axesOfA, Expr b, IntsRef axesOfB) {
  const auto matrixOf = [](Expr x, IntsRef axes) {
    const Ints summed = normalizeAxes(axes, x.rank());
    Ints order = axisRange(0, x.rank());
    llvm::erase_if(order, [&](std::int64_t axis) { return llvm::is_contained(summed, axis); });
    order.append(summed);
    const Shape shape = transpose(x, order).shape();
    return reshape(transpose(x, order), {elementCount(IntsRef(shape).drop_back(axes.size())),
                                         elementCount(IntsRef(shape).take_back(axes.size()))});
  };
  return matMul(matrixOf(a, axesOfA), matrixOf(b, axesOfB), false, true);
}

Results importTensorDot(const Call &call) {
  const Expr a = factorOf(call, 0), b = factorOf(call, 1);
  const bool isInner = call.op() == "inner";
  const Ints last = a.rank() == 0 || b.rank() == 0 ? Ints() : Ints{-1};
  return reshape(
      contract(a, isInner ? last : call.integers(2), b, isInner ? last : call.integers(3)),
      call.result().shape);
}

Results importEinsum(const Call &call) {
  call.ignore({"path"});
  Exprs operands = call.tensors("tensors");
  for (Expr &operand : operands)
    operand = cast(operand, isFloat(call.result().dtype) ? call.result().dtype : DType::Float64);
  return einsum(call.text("equation"), operands);
}

Results importBilinear(const Call &call) {
  const Expr y =
      einsum("...i,oij,...j->...o", {factorOf(call, 0), factorOf(call, 2), factorOf(call, 1)});
  return call.has("bias") ? y + factorOf(call, "bias") : y;
}

/// The product of three tensors, each with new axes at the listed places, summed over some axes.
Results importTrilinear(const Call &call) {
  call.ignore({"unroll_dim"});
  Expr product;
  for (const int index : {0, 1, 2}) {
    Expr factor = call.input(index);
    Ints added = call.integers(3 + index);
    llvm::sort(added);
    for (const std::int64_t axis : added)
      factor = unsqueeze(factor, axis);
    product = product ? product * factor : factor;
  }
  return reduceSum(product, call.integers(6), false);
}

Results importCross(const Call &call) {
  const Expr a = call.input(0), b = call.input(1);
  const auto firstOfThree = llvm::find(a.shape(), 3) - a.shape().begin();
  const std::int64_t axis = call.integer("dim", call.op() == "cross" ? firstOfThree : -1);
  const Expr next = indexList(call.builder(), {1, 2, 0}),
             previous = indexList(call.builder(), {2, 0, 1});
  return gather(a, next, axis) * gather(b, previous, axis) -
         gather(a, previous, axis) * gather(b, next, axis);
}

Results importAttention(const Call &call) {
  const Expr query = factorOf(call, 0);
  Values operands{query};
  for (const int index : {1, 2}) {
    const Expr x = factorOf(call, index);
    const bool isGrouped = call.flag("enable_gqa") || (x.rank() > 2 && query.rank() > 2 &&
                                                       x.dim(-3) > 1 && query.dim(-3) > x.dim(-3));
    operands.push_back(isGrouped ? sharedAmongHeads(x, query.dim(-3)) : x);
  }
  if (call.has("attn_mask")) {
    const Expr mask = call.tensor("attn_mask");
    operands.push_back(mask.dtype() == DType::Bool
                           ? where(mask, call.builder().scalar(query.dtype(), 0), -HUGE_VAL)
                           : cast(mask, query.dtype()));
  }
  Attrs attrs{{attr::scale, call.real("scale", 1 / std::sqrt(query.dim(-1)))},
              {attr::causal, call.flag("is_causal")}};
  if (const double drop = call.real("dropout_p", 0); drop != 0)
    attrs.set({attr::keepProb, 1 - drop});
  return call.builder().create(Op::Attention, operands, attrs);
}

Results importCosineSimilarity(const Call &call) {
  const Shape shape = broadcastShapes(call.tensor(0).shape(), call.tensor(1).shape());
  const std::int64_t axis = call.axis("dim", std::ssize(shape), 1);
  const auto direction = [&](int index) {
    const Expr x = withAxis(broadcastTo(call.input(index), shape));
    return x / maximum(norm(x, 2, {axis}, true), call.real("eps", 1e-8));
  };
  return reduceSum(direction(0) * direction(1), {axis}, false);
}

Results importPairwiseDistance(const Call &call) {
  return vectorNorm(call.input(0) - call.input(1) + call.real("eps", 1e-6), call.real("p", 2), {-1},
                    call.flag("keepdim"));
}

Results importAllDistances(const Call &call) {
  call.ignore({"compute_mode"});
  return vectorNorm(unsqueeze(call.input(0), -2) - unsqueeze(call.input(1), -3), call.real("p", 2),
                    {-1}, false);
}

Results importDistancesWithin(const Call &call) {
  const Expr x = call.input();
  tableSize({x.dim(0), x.dim(0)}); // Refuses too many pairs.
  Ints firsts, seconds;
  for (std::int64_t row = 0; row < x.dim(0); ++row) {
    firsts.append(x.dim(0) - row - 1, row);
    seconds.append(axisRange(row + 1, x.dim(0)));
  }
  const Expr gaps = gather(x, indexList(call.builder(), firsts), 0) -
                    gather(x, indexList(call.builder(), seconds), 0);
  return vectorNorm(gaps, call.real("p", 2), {-1}, false);
}

} // namespace

OpRows matrixOps() {
  using R = Results;
  return {
      {"linear", importLinear, Op::MatMul},
      {"matmul linalg_matmul mm mv dot vdot", importProduct, Op::MatMul},
      {"bmm", importProduct, Op::BatchMatMul},
      {"addmm addmv addr", importAddMatrixProduct, Op::MatMul},
      {"baddbmm addbmm", importAddMatrixProduct, Op::BatchMatMul},
      {"outer ger", [](const Call &c) -> R { return outerProduct(c.input(0), c.input(1)); },
       Op::Mul},
      {"linalg_vecdot",
       [](const Call &c) -> R {
         return reduceSum(c.input(0) * c.input(1), {c.integer("dim", -1)}, false);
       },
       Op::ReduceSum},
      {"trace",
       [](const Call &c) -> R { return reduceSum(diagonalOf(c, c.input(), 0), {0}, false); },
       Op::ReduceSum},
      {"tensordot inner", importTensorDot, Op::MatMul},
      {"einsum", importEinsum, Op::BatchMatMul},
      {"bilinear", importBilinear, Op::BatchMatMul},
      {"_trilinear", importTrilinear, Op::ReduceSum},
      {"cross linalg_cross", importCross, Op::Mul},
      {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", importAttention,
       Op::Attention},
      {"cosine_similarity", importCosineSimilarity, Op::ReduceSum},
      {"pairwise_distance", importPairwiseDistance, Op::ReduceSum},
      {"cdist _cdist_forward", importAllDistances, Op::ReduceSum},
      {"pdist _pdist_forward", importDistancesWithin, Op::ReduceSum},
  };
}

} // namespace gradfuse::torch
