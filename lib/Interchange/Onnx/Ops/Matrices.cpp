#include "Common/Einsum.h"
#include "Onnx/Ops/Layers.h"

namespace gradfuse::onnx {
namespace {

Bindings importMatMul(const NodeView &node) { return {numpyMatMul(node.input(0), node.input(1))}; }

/// An integer tensor is scaled as a float, and truncated.
Expr scaledBy(Expr x, double factor) {
  if (factor == 1)
    return x;
  return isFloat(x.dtype()) ? x * factor : cast(cast(x, DType::Float64) * factor, x.dtype());
}

Expr gemmProduct(const NodeView &node) {
  const Expr a = node.opset() < 29 ? node.input(0, 2) : node.input(0);
  const Expr b = node.input(1, 2);
  if (a.rank() == 2)
    return matMul(a, b, node.flag("transA"), node.flag("transB"));
  return numpyMatMul(node.flag("transA") && a.rank() > 2 ? moveAxis(a, -1, -2) : a,
                     node.flag("transB") ? transpose(b, {1, 0}) : b);
}

Bindings importGemm(const NodeView &node) { return {gemmOf(node)}; }

Bindings importEinsum(const NodeView &node) {
  return {einsum(node.text("equation"), node.inputs())};
}

} // namespace

Expr gemmOf(const NodeView &node) {
  const Expr product = scaledBy(gemmProduct(node), node.real("alpha", 1));
  const double beta = node.real("beta", 1);
  if (!node.has(2) || beta == 0)
    return product;
  const Expr addend = scaledBy(node.input(2), beta);
  if (broadcastShapes(product.shape(), addend.shape()) != product.shape())
    fail("C, {}, does not broadcast to the product, {}", toString(addend.shape()),
         toString(product.shape()));
  if (product.rank() == 2 && addend.shape() == Shape{product.dim(1)})
    return node.builder().create(Op::BiasAdd, {product, addend});
  return product + addend;
}

OpRows matrixOps() {
  return {{"Einsum", importEinsum, Op::BatchMatMul},
          {"Gemm", importGemm, Op::MatMul},
          {"MatMul", importMatMul, Op::MatMul}};
}

} // namespace gradfuse::onnx
