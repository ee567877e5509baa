// Matrix products. Transposes and broadcasts of the operands are views, and so become strides.
#include "Lower/Families.h"

namespace gradfuse::loops {

DType wideDTypeBetween(DType from, DType to) {
  return from == DType::Float64 || isFloat(from) != isFloat(to) ? DType::Float64 : widenHalf(to);
}

Array asMatrices(Arrays &arrays, const Array &operand, bool transposed, IntsRef result) {
  const IntsRef batch = result.drop_back(2), matrix = IntsRef(operand.shape).take_back(2);
  const Array all = arrays.broadcast(operand, joined({batch, matrix}))
                        .reshaped(joined({elementCount(batch), matrix}));
  return transposed ? arrays.transpose(all, {0, 2, 1}) : all;
}

Array multiplyByLoops(Arrays &arrays, const Array &a, const Array &b) {
  const std::int64_t batch = a.shape[0], m = a.shape[1], k = a.shape[2], n = b.shape[2];
  const Array terms =
      arrays.map(Op::Mul, {a.reshaped({batch, m, k, 1}), b.reshaped({batch, 1, k, n})});
  return arrays.reduce(Op::Add, terms, 2).reshaped({batch, m, n});
}

Array lowerProduct(Arrays &arrays, const ArrayOp &primitive, const Library &library) {
  const Product product{.a = primitive[0],
                        .b = primitive[1],
                        .transposeA = primitive.attrs.get(attr::transposeA),
                        .transposeB = primitive.attrs.get(attr::transposeB),
                        .bias = primitive.operands.size() > 2 ? std::optional(primitive[2])
                                                              : std::nullopt,
                        .result = primitive.result()};
  const std::int64_t k = product.a.shape[product.a.rank() - (product.transposeA ? 2 : 1)];
  arrays.kernel().productFlops += 2.0 * static_cast<double>(product.result.elements()) * k;
  return library.multiply(arrays, product).reshaped(product.result.shape);
}

} // namespace gradfuse::loops
