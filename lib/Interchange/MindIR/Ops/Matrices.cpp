// Matrix products and diagonals.
#include "Common/Einsum.h"
#include "MindIR/Importers.h"

#include <llvm/ADT/STLExtras.h>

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
  return reshape(affine(reshape(x, {rows, x.dim(-1)}), weight, call.optionalTensor(2, x.dtype())),
                 shape);
}

/// beta * x + alpha * (a @ b). Addbmm sums the products of a batch.
Value importAddProduct(const Call &call) {
  const auto [a, b] = call.promoted(1, 2);
  Expr product = numpyMatMul(a, b) * call.setting(4, "alpha").real(1);
  if (call.op() == "Addbmm")
    product = reduceSum(product, {0}, false);
  const double beta = call.setting(3, "beta").real(1);
  return beta == 0 ? product : product + call.tensor(0, a.dtype()) * beta;
}

/// Without a dim, along the first axis of size 3.
Value importCross(const Call &call) {
  constexpr std::int64_t noDim = -65530;
  const auto [a, b] = call.promoted();
  std::int64_t axis = call.setting(2, "dim").integer(noDim);
  if (axis == noDim)
    axis = llvm::find(a.shape(), 3) - a.shape().begin();
  const Exprs u = split(a, axis, {1, 1, 1}), v = split(b, axis, {1, 1, 1});
  return concat({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]},
                axis);
}

Value importBiasAdd(const Call &call) {
  const auto [x, bias] = call.promoted();
  return call.builder().create(Op::BiasAdd, {x, bias});
}

Value importEinsum(const Call &call) {
  const Setting equation = call.attribute("equation");
  if (!equation.value().as<std::string_view>())
    fail("its equation is missing");
  return einsum(*equation.value().as<std::string_view>(), call.tensorList());
}

Expr diagonalOf(Expr x, std::int64_t offset, std::int64_t rowAxis, std::int64_t columnAxis) {
  const Ints axes = normalizeAxes({rowAxis, columnAxis}, x.rank());
  x = moveAxis(moveAxis(x, axes[0], -1), axes[1] - (axes[1] > axes[0] ? 1 : 0), -1);
  const std::int64_t rows = x.dim(-2), columns = x.dim(-1);
  offset = std::clamp(offset, -rows, columns);
  const std::int64_t count = std::min(rows + std::min<std::int64_t>(offset, 0),
                                      columns - std::max<std::int64_t>(offset, 0));
  const Expr places =
      iota(x.builder(), count) * (columns + 1) + (offset < 0 ? -offset * columns : offset);
  return gather(flattenFrom(x, x.rank() - 2), places, x.rank() - 2);
}

Value importDiagonal(const Call &call) {
  const Expr diagonal =
      diagonalOf(call.tensor(0), call.setting(1, "offset").integer(0),
                 call.setting(2, "dim1").integer(0), call.setting(3, "dim2").integer(1));
  return call.op().starts_with("Diagonal") ? diagonal
                                           : reduceSum(diagonal, {diagonal.rank() - 1}, false);
}

/// Puts a vector on a diagonal; mint's also takes one from a matrix.
Value importDiag(const Call &call) {
  const Expr x = call.tensorOfRank(0, 1, call.op() == "Diag" ? 1 : 2);
  const std::int64_t offset =
      requireSize("the diagonal", call.setting(1, "diagonal").integer(0), -INT32_MAX);
  if (x.rank() == 2)
    return diagonalOf(x, offset, 0, 1);
  const std::int64_t right = std::max<std::int64_t>(offset, 0), down = right - offset;
  return pad(where(equal(diagonalNumbers(call.builder(), x.dim(0), x.dim(0)), 0), x, 0),
             {down, right, right, down});
}

/// A negative count keeps that whole triangle.
Value importBandPart(const Call &call) {
  Expr x = call.tensorOfRank(0, 2);
  const Expr offsets = diagonalNumbers(call.builder(), x.dim(-2), x.dim(-1));
  if (const double lower = call.setting(1, "lower").real(); lower >= 0)
    x = where(greaterEqual(offsets, -lower), x, 0);
  const double upper = call.setting(2, "upper").real();
  return upper >= 0 ? where(lessEqual(offsets, upper), x, 0) : x;
}

} // namespace

OpRows matrixOps() {
  return {
      {"MatMul", importMatMul, Op::MatMul},
      {"BatchMatMul", importMatMul, Op::BatchMatMul},
      {"MatMulExt BatchMatMulExt Mm Mv Dot", importNumpyMatMul, Op::BatchMatMul},
      {"Dense", importDense, Op::MatMul},
      {"Addmm Addmv Addbmm Baddbmm", importAddProduct, Op::MatMul},
      {"Outer Ger",
       [](const Call &call) -> Value { return unsqueeze(call.tensor(0), -1) * call.tensor(1); },
       Op::Mul},
      {"Cross", importCross, Op::Mul},
      {"BiasAdd", importBiasAdd, Op::BiasAdd},
      {"Einsum", importEinsum, Op::BatchMatMul},
      {"Diagonal DiagonalView Trace TraceExt", importDiagonal, Op::Gather},
      {"Diag DiagExt", importDiag, Op::Select},
      {"MatrixBandPart", importBandPart, Op::Select},
  };
}

} // namespace gradfuse::mindir
