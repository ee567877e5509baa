// Matrix products: a call of the library, with transposes and broadcasts folded into strides.
#include "Lower/Lower.h"

#include <fmt/core.h>

namespace gradfuse::codegen {
namespace {

/// "data, batch stride, row stride, column stride", which is a gf_matrix.
std::string matrixText(const Strided &matrix) {
  const Ints &strides = matrix.view.strides;
  return fmt::format("{{{} + {}, {}, {}, {}}}", nameOf(matrix.buffer), matrix.view.offset,
                     strides[0], strides[1], strides[2]);
}

/// The operand as [batch, rows, columns].
Array asMatrices(Arrays &arrays, const Array &x, bool transposed, IntsRef batch) {
  const IntsRef matrix = IntsRef(x.shape).take_back(2);
  const Array all =
      arrays.broadcast(x, joined({batch, matrix})).reshaped(joined({elementCount(batch), matrix}));
  return transposed ? arrays.transpose(all, {0, 2, 1}) : all;
}

} // namespace

Array batchProduct(Arrays &arrays, const Array &a, const Array &b) {
  const std::int64_t batch = a.shape[0], m = a.shape[1], k = a.shape[2], n = b.shape[2];
  if (a.dtype != DType::Float32 || a.elements() == 0 || b.elements() == 0) {
    const Array terms =
        arrays.map(Op::Mul, {a.reshaped({batch, m, k, 1}), b.reshaped({batch, 1, k, n})});
    return arrays.reduce(Op::Add, terms, 2).reshaped({batch, m, n});
  }
  const Strided left = arrays.strided(a), right = arrays.strided(b);
  const BufferId result = arrays.kernel().addBuffer(a.dtype, batch * m * n);
  arrays.call(result, {left.buffer, right.buffer},
              fmt::format("gf_multiply(context, &(gf_product){{{}, {}, {}, {}, {}, {}, {}, {}}});",
                          batch, m, n, k, matrixText(left), matrixText(right), nameOf(result),
                          m * n));
  return arrays.load(result, {batch, m, n});
}

DType productDType(const Primitive &primitive) {
  const DType from = primitive[0].dtype, to = primitive.result().dtype;
  if (from == DType::Float64 || to == DType::Float64 || isFloat(from) != isFloat(to))
    return DType::Float64;
  return isFloat(to) ? DType::Float32 : to;
}

ArrayList lowerMatMul(Arrays &arrays, const Primitive &primitive) {
  if (primitive.op != Op::MatMul && primitive.op != Op::BatchMatMul)
    return {};
  const Type &type = primitive.result();
  const DType dtype = productDType(primitive);
  const IntsRef batch = IntsRef(type.shape).drop_back(2);
  const Array a = asMatrices(arrays, arrays.cast(primitive[0], dtype),
                             primitive.attrs.get(attr::transposeA), batch);
  const Array b = asMatrices(arrays, arrays.cast(primitive[1], dtype),
                             primitive.attrs.get(attr::transposeB), batch);
  arrays.kernel().flops += 2.0 * static_cast<double>(type.elements()) * a.shape[2];
  Array product = batchProduct(arrays, a, b);
  if (primitive.operands.size() > 2)
    product = arrays.map(Op::Add, {product, arrays.cast(primitive[2], dtype)});
  return {arrays.cast(product, type.dtype).reshaped(type.shape)};
}

} // namespace gradfuse::codegen
