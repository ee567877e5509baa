#include "Kernels/Gemm.h"
#include "Kernels/Kernels.h"
#include "gradfuse/Tensor/Elements.h"

namespace gradfuse::kernels {
namespace {

/// The matrices of one operand, in the order of the result's batch.
template <class T> class MatrixBatch {
public:
  MatrixBatch(const Tensor &tensor, bool transposed, IntsRef batch)
      : values_(valuesOf<T>(tensor)), rows_(tensor.type().dim(-2)), columns_(tensor.type().dim(-1)),
        transposed_(transposed),
        cursor_(StridedView::broadcast(IntsRef(tensor.shape()).drop_back(2), batch)) {}

  Matrix<T> next() {
    const T *data = values_.data() + cursor_.next(1).offset * rows_ * columns_;
    const auto matrix = Matrix<T>::rowMajor(data, rows_, columns_);
    return transposed_ ? matrix.transposed() : matrix;
  }

private:
  std::vector<T> values_;
  std::int64_t rows_, columns_;
  bool transposed_;
  RunCursor cursor_;
};

template <class T> std::vector<T> productOf(const Call &call) {
  const Type &type = call.result();
  const IntsRef batch = IntsRef(type.shape).drop_back(2);
  MatrixBatch<T> a(call[0], call.attrs.get(attr::transposeA), batch);
  MatrixBatch<T> b(call[1], call.attrs.get(attr::transposeB), batch);
  std::vector<T> product(type.elements());
  Gemm<T> gemm;
  for (std::size_t start = 0; start < product.size(); start += type.dim(-2) * type.dim(-1))
    gemm.addProduct(a.next(), b.next(), product.data() + start);
  if (call.operands.size() > 2) {
    const std::vector<T> bias = valuesOf<T>(call[2]);
    for (std::size_t i = 0; i < product.size(); ++i)
      product[i] += bias[i % bias.size()];
  }
  return product;
}

} // namespace

Tensor matMul(const Call &call) {
  if (isFloat(call[0].dtype()) || isFloat(call.result().dtype))
    return tensorOf(call.result(), productOf<double>(call));
  return tensorOf(call.result(), productOf<std::uint64_t>(call));
}

} // namespace gradfuse::kernels
