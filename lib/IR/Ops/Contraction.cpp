// Matrix products and convolutions.
#include "Ops/Families.h"

#include "gradfuse/IR/Window.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

namespace {

bool isLoweredNz(const Type &type) {
  return type.layout.lowered && type.layout.format == Format::FractalNZ;
}

/// An operand of a matrix product, after its transposition.
struct MatrixOperand {
  MatrixOperand(const Type &type, bool transposed) : batch(type.shape) {
    const std::size_t own = isLoweredNz(type) ? 4 : 2;
    if (batch.size() < own)
      fail("a matrix must have at least {} dims", own);
    const IntsRef dims = batch.take_back(own);
    batch = batch.drop_back(own);
    rows = own == 4 ? dims[1] * dims[2] : dims[0];
    columns = own == 4 ? dims[0] * dims[3] : dims[1];
    if (transposed)
      std::swap(rows, columns);
  }

  IntsRef batch;
  std::int64_t rows, columns;
};

DType contractionDType(const Operation &operation, TypesRef operands) {
  requireSameDType(operands.take_front(2));
  return operation.attrs.getOr(attr::dstType, operands[0].dtype);
}

Types inferMatMul(const Operation &operation, TypesRef operands) {
  const MatrixOperand a(operands[0], operation.attrs.get(attr::transposeA));
  const MatrixOperand b(operands[1], operation.attrs.get(attr::transposeB));
  const bool blocked = isLoweredNz(operands[0]);
  if (blocked != isLoweredNz(operands[1]))
    fail("both matrices or neither must be FRACTAL_NZ");
  if (operation.op == Op::MatMul && !(a.batch.empty() && b.batch.empty()))
    fail("both operands must have rank 2");
  if (a.columns != b.rows)
    fail("the left matrix has {} columns, but the right one has {} rows", a.columns, b.rows);

  Type result{contractionDType(operation, operands), broadcastShapes(a.batch, b.batch)};
  if (blocked)
    result.shape.append({b.columns / blockSize, a.rows / blockSize, blockSize, blockSize});
  else
    result.shape.append({a.rows, b.columns});
  if (operands.size() == 3) {
    const Type &bias = operands[2];
    requireSameDType({result, bias});
    if (!blocked || bias.rank() != 1 || bias.shape[0] > b.columns)
      requireShape(bias, {b.columns}, "the bias");
  }
  return {result};
}

/// Which of a convolution's three tensors an op computes from the other two.
enum class ConvResult { Output, InputGradient, FilterGradient };

Shape convolvedShape(const Attrs &attrs, IntsRef x, IntsRef filter, std::int64_t groups) {
  if (groups < 1 || filter[0] % groups != 0 || x[1] % groups != 0 || x[1] / groups != filter[1])
    fail("the input has {} channels, which does not fit the filter {} with group = {}", x[1],
         toString(filter), groups);
  Shape shape{x[0], filter[0]};
  llvm::append_range(shape, Window(attrs, filter.drop_front(2)).outputSize(x.drop_front(2)));
  return shape;
}

template <std::int64_t Rank, ConvResult Result, bool Depthwise = false>
Types inferConv(const Operation &operation, TypesRef operands) {
  const Attrs &attrs = operation.attrs;
  const Type *first = &operands[0];
  const Type *second = &operands[1];
  // MindSpore's depthwise gradients take dy last.
  if (Depthwise && Result != ConvResult::Output)
    std::swap(first, second);
  Type result{contractionDType(operation, operands)};
  requireRank(*first, Rank, "the data");
  requireRank(*second, Rank, Result == ConvResult::FilterGradient ? "the data" : "the filter");
  if (Result != ConvResult::Output) {
    result.shape = attrs.get(attr::shape);
    requireWithinLimits(result);
    requireRank(result, Rank, "the result");
  }

  const Type &x = Result == ConvResult::Output          ? *first
                  : Result == ConvResult::InputGradient ? result
                                                        : *second;
  Shape filter = Result == ConvResult::FilterGradient ? result.shape : second->shape;
  if (Depthwise) {
    if (filter[0] != 1 || filter[1] != x.shape[1])
      fail("the filter must be [1,{},H,W], not {}", x.shape[1], toString(filter));
    std::swap(filter[0], filter[1]);
  }
  const Shape output =
      convolvedShape(attrs, x.shape, filter, Depthwise ? x.shape[1] : attrs.get(attr::group));
  if (Result == ConvResult::Output)
    result.shape = output;
  else
    requireShape(*first, output, "the incoming gradient");
  return {result};
}

template <std::int64_t Rank, bool Depthwise = false>
void addConvRows(OpRows &rows, Op forward, Op inputGradient, Op filterGradient) {
  const auto add = [&](Op op, TypeRule infer) {
    rows.push_back({op,
                    OpKind::Contraction,
                    2,
                    infer,
                    {&attr::strides, &attr::dilations, &attr::pads, &attr::dstType,
                     Depthwise ? nullptr : &attr::group, op == forward ? nullptr : &attr::shape}});
  };
  add(forward, inferConv<Rank, ConvResult::Output, Depthwise>);
  add(inputGradient, inferConv<Rank, ConvResult::InputGradient, Depthwise>);
  add(filterGradient, inferConv<Rank, ConvResult::FilterGradient, Depthwise>);
}

} // namespace

OpRows contractionOps() {
  OpRows rows;
  for (const Op op : {Op::MatMul, Op::BatchMatMul})
    rows.push_back({op,
                    OpKind::Contraction,
                    {2, 3},
                    inferMatMul,
                    {&attr::transposeA, &attr::transposeB, &attr::dstType, &attr::packB}});
  addConvRows<4>(rows, Op::Conv2D, Op::Conv2DBackpropInput, Op::Conv2DBackpropFilter);
  addConvRows<5>(rows, Op::Conv3D, Op::Conv3DBackpropInput, Op::Conv3DBackpropFilter);
  addConvRows<4, true>(rows, Op::DepthwiseConv2dNative, Op::DepthwiseConv2dNativeBackpropInput,
                       Op::DepthwiseConv2dNativeBackpropFilter);
  return rows;
}

} // namespace gradfuse
