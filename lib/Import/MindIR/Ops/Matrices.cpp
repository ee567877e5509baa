// Matrix products.
#include "Common/Einsum.h"
#include "MindIR/OpTable.h"

namespace gradfuse::mindir {
namespace {

Value importMatMul(const Call &call) {
  const auto [a, b] = call.promoted();
  return matMul(a, b, call.setting(2, "transpose_a").flag(), call.setting(3, "transpose_b").flag());
}

Value importNumpyMatMul(const Call &call) {
  const auto [a, b] = call.promoted();
  return numpyMatMul(a, b);
}

/// The weight is [outputs, inputs], or a vector.
Value importDense(const Call &call) {
  const auto [x, weight] = call.promoted();
  if (x.rank() == 0 || weight.rank() != 2)
    return call.has(2) ? numpyMatMul(x, weight) + call.tensor(2, x.dtype())
                       : numpyMatMul(x, weight);
  Shape shape = x.shape();
  shape.back() = weight.dim(0);
  const std::int64_t rows = elementCount(IntsRef(shape).drop_back());
  const Expr product = matMul(reshape(x, {rows, x.dim(-1)}), weight, false, true);
  return reshape(call.has(2) ? product + call.tensor(2, x.dtype()) : product, shape);
}

/// beta * x + alpha * (a @ b).
Value importAddProduct(const Call &call) {
  const auto [a, b] = call.promoted(1, 2);
  const Expr product = numpyMatMul(a, b) * call.setting(4, "alpha").real(1);
  const double beta = call.setting(3, "beta").real(1);
  return beta == 0 ? product : product + call.tensor(0, a.dtype()) * beta;
}

Value importBiasAdd(const Call &call) {
  call.requireChannelsFirst(2);
  const auto [x, bias] = call.promoted();
  return call.builder().create(Op::BiasAdd, {x, bias});
}

Value importEinsum(const Call &call) {
  const Setting equation = call.attribute("equation");
  if (!equation.value().as<std::string_view>())
    fail("its equation is missing");
  return einsum(*equation.value().as<std::string_view>(), call.tensorList());
}

} // namespace

OpRows matrixOps() {
  return {
      {"MatMul", importMatMul, Op::MatMul},
      {"BatchMatMul", importMatMul, Op::BatchMatMul},
      {"MatMulExt BatchMatMulExt Mm Mv Dot", importNumpyMatMul, Op::BatchMatMul},
      {"Dense", importDense, Op::MatMul},
      {"Addmm Addmv Baddbmm", importAddProduct, Op::MatMul},
      {"Outer Ger",
       [](const Call &call) -> Value { return unsqueeze(call.tensor(0), -1) * call.tensor(1); },
       Op::Mul},
      {"BiasAdd", importBiasAdd, Op::BiasAdd},
      {"Einsum", importEinsum, Op::BatchMatMul},
  };
}

} // namespace gradfuse::mindir
