// Quantizers, and the layers that compute on their integers. All work on the levels of Levels.h.
// The gradient passes straight through the rounding, and stops where a value saturates, as in
// PyTorch's fake quantization.
#include "Common/StoredData.h"
#include "Onnx/Ops/Layers.h"
#include "Onnx/Ops/Levels.h"
#include "Onnx/Ops/Windows.h"
#include "Onnx/Scope.h"

#include <cmath>

namespace gradfuse::onnx {
namespace {

/// Each byte of the last axis as its fields of that many bits, the lowest first.
Expr unpackBits(Expr bytes, std::int64_t bits) {
  if (bytes.dtype() != DType::UInt8)
    fail("packed values must be uint8, but are {}", toString(bytes.type()));
  if (bits == 8)
    return bytes;
  const Expr shifts =
      cast(iota(bytes.builder(), 8 / bits) * static_cast<double>(bits), DType::UInt8);
  const Expr fields =
      binary(Op::BitwiseAnd, binary(Op::RightShift, unsqueeze(bytes, -1), shifts), (1 << bits) - 1);
  return flattenFrom(fields, bytes.rank() - 1);
}

const Packing *packingAt(const NodeView &node, std::size_t input) {
  const auto found = node.facts().packedInputs.find(input);
  return found == node.facts().packedInputs.end() ? nullptr : &found->second;
}

Expr levelsOf(const NodeView &node, std::size_t input) {
  const Expr stored = node.input(input);
  if (!isInteger(stored.dtype()))
    fail("input {} must be of an integer type, but is {}", input, toString(stored.type()));
  const Packing *packing = packingAt(node, input);
  if (!packing)
    return node.binding(input).asLevels();
  const Expr fields = unpackBits(stored, packing->bits());
  const Expr levels = cast(
      reshape(slice(fields, 0, 0, elementCount(packing->shape)), packing->shape), DType::Float32);
  const double count = 1 << packing->bits();
  return packing->isSigned() ? where(less(levels, count / 2), levels, levels - count) : levels;
}

Expr scaleOf(const NodeView &node, std::size_t input) {
  return cast(node.input(input), DType::Float32);
}

Expr zeroPointOf(const NodeView &node, std::size_t input) {
  return node.has(input) ? levelsOf(node, input) : node.builder().scalar(DType::Float32, 0);
}

/// A scale or zero point, for all of `x` or for each entry along an axis.
Expr alongOrWhole(Expr parameter, Expr x, std::int64_t axis) {
  if (parameter.type().elements() == 1)
    return reshape(parameter, {});
  if (parameter.shape() != Shape{x.dim(axis)})
    fail("a scale or zero point is {}, but must be one number or [{}]", toString(parameter.shape()),
         x.dim(axis));
  return alongAxis(parameter, axis, x.rank());
}

Expr singleNumber(Expr parameter) {
  if (parameter.type().elements() != 1)
    fail("a scale or zero point is {}, but must be one number", toString(parameter.shape()));
  return reshape(parameter, {});
}

/// Lines a tensor up with its scales and zero points. Blocks get an axis of their own.
class Granularity {
public:
  Granularity(const NodeView &node, Expr x)
      : x_(x), axis_(node.integer("axis", 1)),
        block_(requireSize("block_size", node.integer("block_size", 0), 0)) {
    if (node.input(1).type().elements() == 1)
      block_ = 0;
    if (block_ > 0) {
      axis_ = normalizeAxis(axis_, x.rank());
      block_ = std::clamp<std::int64_t>(x.dim(axis_), 1, block_);
      blocks_ = x.shape();
      blocks_[axis_] = ceilDiv(x.dim(axis_), block_);
    } else if (x.rank() == 1 && axis_ == 1) {
      axis_ = 0;
    }
  }

  Expr tensor() const {
    if (block_ == 0)
      return x_;
    Ints pads(2 * x_.rank(), 0);
    pads[x_.rank() + axis_] = blocks_[axis_] * block_ - x_.dim(axis_);
    Shape shape = blocks_;
    shape.insert(shape.begin() + axis_ + 1, block_);
    return reshape(pad(x_, pads), shape);
  }

  Expr parameter(Expr value) const {
    if (block_ == 0 || value.rank() == 0)
      return alongOrWhole(value, x_, axis_);
    if (value.shape() != blocks_)
      fail("a scale or zero point is {}, but blocks of {} need {}", toString(value.shape()), block_,
           toString(blocks_));
    return unsqueeze(value, axis_ + 1);
  }

  /// The inverse of tensor().
  Expr restored(Expr y) const {
    if (block_ == 0)
      return y;
    Shape shape = blocks_;
    shape[axis_] *= block_;
    return slice(reshape(y, shape), axis_, 0, x_.dim(axis_));
  }

private:
  Expr x_;
  std::int64_t axis_, block_;
  Shape blocks_;
};

/// What a quantizer makes. Integers narrower than a byte are held in a whole one.
struct QuantizedType {
  QuantizedType(DType type) : dtype(type), bits(8 * byteWidth(type)) {
    if (!isInteger(type) || bits > 16)
      fail("quantizing to {} is not supported; use integers of at most 16 bits", dtypeName(type));
  }
  QuantizedType(const Packing &packing)
      : dtype(packing.isSigned() ? DType::Int8 : DType::UInt8), bits(packing.bits()) {}

  /// Rounds what was divided by its scale, adds the zero point, and saturates.
  Expr levels(Expr scaled, Expr zeroPoint) const {
    const double low = isUnsigned(dtype) ? 0 : -std::ldexp(1, bits - 1);
    const Expr rounded = unary(Op::StopGradient, unary(Op::Rint, scaled) + zeroPoint);
    const Expr saturated = clip(rounded, low, low + std::ldexp(1, bits) - 1);
    return straightThrough(saturated, where(equal(saturated, rounded), scaled, 0));
  }
  Binding bound(Expr levels) const { return Binding::ofQuantized(cast(levels, dtype), levels); }

  DType dtype;
  int bits;
};

QuantizedType resultTypeOf(const NodeView &node) {
  if (const Packing *packing = packingAt(node, 2))
    return *packing;
  if (node.has(2))
    return node.input(2).dtype();
  if (const Packing packing{node.integer("output_dtype", 0)}; packing.bits() != 0)
    return packing;
  return node.dtype("output_dtype", DType::UInt8);
}

Bindings importQuantizeLinear(const NodeView &node) {
  const QuantizedType type = resultTypeOf(node);
  if (type.bits < 8 && node.givesOutputOfModel())
    fail("an output of the model cannot have integers of {} bits; dequantize them", type.bits);
  // Opset 23 is the first to say in which type the division is done.
  const DType scaleType = node.input(1).dtype();
  const DType precision = node.dtype(
      "precision", node.opset() >= 23 && isFloat(scaleType) ? scaleType : DType::Float32);
  const Granularity groups(node, cast(node.input(0), precision));
  const Expr scaled = groups.tensor() / groups.parameter(cast(node.input(1), precision));
  return {type.bound(groups.restored(
      type.levels(cast(scaled, DType::Float32), groups.parameter(zeroPointOf(node, 2)))))};
}

Bindings importDequantizeLinear(const NodeView &node) {
  const Granularity groups(node, levelsOf(node, 0));
  const Expr y = (groups.tensor() - groups.parameter(zeroPointOf(node, 2))) *
                 groups.parameter(scaleOf(node, 1));
  return {cast(groups.restored(y), node.dtype("output_dtype", node.input(1).dtype()))};
}

/// Spreads uint8 over the range of x and zero. The range gets no gradient.
struct DynamicQuantization {
  explicit DynamicQuantization(Expr x) {
    const Expr data = unary(Op::StopGradient, x);
    const Ints axes = axisRange(0, x.rank());
    const Expr low = minimum(reduce(Op::ReduceMin, data, axes, false), 0);
    const Expr high = maximum(reduce(Op::ReduceMax, data, axes, false), 0);
    scale = where(equal(low, high), 1, (high - low) / 255);
    zeroPoint = unary(Op::Rint, clip(0 - low / scale, 0, 255));
    levels = QuantizedType(DType::UInt8).levels(x / scale, zeroPoint);
  }
  Expr scale, zeroPoint, levels;
};

Bindings importDynamicQuantizeLinear(const NodeView &node) {
  const DynamicQuantization x(cast(node.input(0), DType::Float32));
  const QuantizedType type(DType::UInt8);
  return {type.bound(x.levels), x.scale, type.bound(x.zeroPoint)};
}

/// Sums the products of two tensors of levels, less their zero points.
using LevelProduct = llvm::function_ref<Expr(Expr, Expr)>;

/// Scaling by powers of two is exact, and keeps the sums finite under mixed precision.
Expr sumOfLevels(Expr a, Expr b, LevelProduct product) {
  return product(a * 0x1p-8, b * 0x1p-8) * 0x1p16;
}

/// A model that only casts the int32 sums to floats reads their levels, so the sums are dropped.
Binding integerSums(Expr a, Expr b, LevelProduct product) {
  const Expr exact = product(cast(a, DType::Float64), cast(b, DType::Float64));
  return Binding::ofQuantized(cast(exact, DType::Int32), sumOfLevels(a, b, product));
}

/// A parameter of a product's left operand, for the rows (-2), or of its right, for the columns
/// (-1). One with more axes already broadcasts.
Expr alongMatrix(Expr parameter, Expr matrix, std::int64_t axis) {
  return parameter.rank() > 1 ? parameter : alongOrWhole(parameter, matrix, axis);
}

Expr centeredMatrix(const NodeView &node, std::size_t input, std::size_t zeroPoint,
                    std::int64_t axis) {
  const Expr matrix = levelsOf(node, input);
  return matrix - alongMatrix(zeroPointOf(node, zeroPoint), matrix, axis);
}

Expr productScale(const NodeView &node, std::size_t a, std::size_t aScale, std::size_t b,
                  std::size_t bScale) {
  return alongMatrix(scaleOf(node, aScale), node.input(a), -2) *
         alongMatrix(scaleOf(node, bScale), node.input(b), -1);
}

Expr withBias(const NodeView &node, Expr y, std::size_t bias) {
  return node.has(bias) ? y + node.input(bias, 1) : y;
}

/// Quantizes `sums * scale` by the result's scale, which is that input, and the zero point after
/// it.
Binding requantized(const NodeView &node, Expr sums, Operand scale, std::size_t resultScale) {
  const std::size_t zeroPoint = resultScale + 1;
  const QuantizedType type(node.input(node.has(zeroPoint) ? zeroPoint : 0).dtype());
  return type.bound(type.levels(sums * (scale / singleNumber(scaleOf(node, resultScale))),
                                singleNumber(zeroPointOf(node, zeroPoint))));
}

Bindings importMatMulInteger(const NodeView &node) {
  return {integerSums(centeredMatrix(node, 0, 2, -2), centeredMatrix(node, 1, 3, -1), numpyMatMul)};
}

Bindings importQLinearMatMul(const NodeView &node) {
  const Expr sums =
      sumOfLevels(centeredMatrix(node, 0, 2, -2), centeredMatrix(node, 3, 5, -1), numpyMatMul);
  return {requantized(node, sums, productScale(node, 0, 1, 3, 4), 6)};
}

Bindings importMatMulIntegerToFloat(const NodeView &node) {
  const Expr sums =
      sumOfLevels(centeredMatrix(node, 0, 4, -2), centeredMatrix(node, 1, 5, -1), numpyMatMul);
  return {withBias(node, cast(sums * productScale(node, 0, 2, 1, 3), node.input(2).dtype()), 6)};
}

Bindings importDynamicQuantizeMatMul(const NodeView &node) {
  const DynamicQuantization a(node.input(0));
  const Expr sums =
      sumOfLevels(a.levels - a.zeroPoint, centeredMatrix(node, 1, 3, -1), numpyMatMul);
  return {withBias(node, sums * (a.scale * alongMatrix(scaleOf(node, 2), node.input(1), -1)), 4)};
}

Expr centeredTensor(const NodeView &node, std::size_t input, std::size_t zeroPoint) {
  return levelsOf(node, input) - singleNumber(zeroPointOf(node, zeroPoint));
}

Expr centeredFilter(const NodeView &node, std::size_t input, std::size_t zeroPoint) {
  const Expr filter = node.input(input, imageInput(node).rank());
  return levelsOf(node, input) - alongOrWhole(zeroPointOf(node, zeroPoint), filter, 0);
}

Bindings importConvInteger(const NodeView &node) {
  return {integerSums(centeredTensor(node, 0, 2), centeredFilter(node, 1, 3),
                      [&](Expr x, Expr filter) { return convolutionOf(node, x, filter, {}); })};
}

Bindings importQLinearConv(const NodeView &node) {
  Expr sums = sumOfLevels(centeredTensor(node, 0, 2), centeredFilter(node, 3, 5),
                          [&](Expr x, Expr filter) { return convolutionOf(node, x, filter, {}); });
  if (node.has(8))
    sums = sums + alongOrWhole(levelsOf(node, 8), sums, 1);
  const Expr scale = singleNumber(scaleOf(node, 1)) * alongOrWhole(scaleOf(node, 4), sums, 1);
  return {requantized(node, sums, scale, 6)};
}

Bindings importQGemm(const NodeView &node) {
  const Expr b = levelsOf(node, 3);
  const Expr zeroPoint = alongOrWhole(zeroPointOf(node, 5), b, node.flag("transB") ? 0 : 1);
  Expr sums = sumOfLevels(centeredTensor(node, 0, 2), b - zeroPoint, [&](Expr left, Expr right) {
    return matMul(left, right, node.flag("transA"), node.flag("transB"));
  });
  if (node.has(6))
    sums = sums + levelsOf(node, 6);
  const Expr scale = singleNumber(scaleOf(node, 1)) * node.real("alpha", 1) *
                     alongOrWhole(scaleOf(node, 4), sums, 1);
  return {node.has(7) ? requantized(node, sums, scale, 7) : sums * scale};
}

/// The floats that an input stands for, whose scale and zero point follow it.
Expr dequantizedInput(const NodeView &node, std::size_t input) {
  return centeredTensor(node, input, input + 2) * singleNumber(scaleOf(node, input + 1));
}

template <Op TheOp> Bindings importQLinearBinary(const NodeView &node) {
  return {
      requantized(node, binary(TheOp, dequantizedInput(node, 0), dequantizedInput(node, 3)), 1, 6)};
}

Bindings importQLinearActivation(const NodeView &node) {
  const auto alpha = [&](double otherwise) { return node.real("alpha", otherwise); };
  const Activation activate =
      activationNamed(node.opType().substr(std::size("QLinear") - 1), alpha, alpha);
  return {requantized(node, activate(dequantizedInput(node, 0)), 1, 3)};
}

Bindings importQLinearConcat(const NodeView &node) {
  Exprs parts{dequantizedInput(node, 2)};
  for (std::size_t input = 5; input < node.inputCount(); input += 3)
    parts.push_back(dequantizedInput(node, input));
  return {requantized(node, concat(parts, node.integer("axis")), 1, 0)};
}

Bindings importQAttention(const NodeView &node) {
  if (node.input(0).rank() != 3 || node.input(1).rank() != 2)
    fail("the input must have rank 3, and the weights rank 2");
  const Expr sums =
      sumOfLevels(centeredTensor(node, 0, 6), centeredMatrix(node, 1, 7, -1), numpyMatMul);
  const Expr projected = cast(sums * productScale(node, 0, 3, 1, 4), node.input(2).dtype());
  return attentionOfProjections(node, withBias(node, projected, 2), node.optionalInput(5),
                                node.optionalInput(8), {});
}

/// Inputs 2 to 6 have their scales from input 8 on, and their zero points from 13 on.
Bindings importQEmbedLayerNormalization(const NodeView &node) {
  return normalizedEmbeddings(node, {}, [&](std::size_t input, Expr part) {
    return (cast(part, DType::Float32) - singleNumber(zeroPointOf(node, input + 11))) *
           singleNumber(scaleOf(node, input + 6));
  });
}

Bindings importQLinearGlobalAveragePool(const NodeView &node) {
  const std::int64_t rank = node.inputOfRankAtLeast(0, 3).rank();
  const Ints axes = node.flag("channels_last") ? axisRange(1, rank - 1) : axisRange(2, rank);
  return {requantized(node, reduceMean(dequantizedInput(node, 0), axes, true), 1, 3)};
}

/// The matrix is stored by columns, in blocks that have a scale and a zero point each.
Bindings importMatMulNBits(const NodeView &node) {
  node.refuseInput(4, "g_idx");
  node.refuseFlag("weight_prepacked");
  const std::int64_t bits = node.integer("bits", 4);
  const std::int64_t block = requireSize("block_size", node.integer("block_size"));
  if ((bits != 2 && bits != 4 && bits != 8) || block % 8 != 0)
    fail("{} bits in blocks of {} are not supported; use 2, 4 or 8 bits", bits, block);
  const std::int64_t depth = requireSize("K", node.integer("K"));
  const std::int64_t columns = requireSize("N", node.integer("N")), blocks = ceilDiv(depth, block);
  const auto perBlock = [&](Expr x) {
    return reshape(cast(x, DType::Float32), {columns, blocks, 1});
  };

  Expr zeroPoint = node.builder().scalar(DType::Float32, 1 << (bits - 1));
  if (node.has(3) && isFloat(node.input(3).dtype())) {
    zeroPoint = perBlock(node.input(3));
  } else if (node.has(3)) {
    const Expr bytes = reshape(node.input(3), {columns, ceilDiv(blocks * bits, 8)});
    zeroPoint = perBlock(slice(unpackBits(bytes, bits), 1, 0, blocks));
  }
  const Expr levels = unpackBits(reshape(node.input(1), {columns, blocks, block * bits / 8}), bits);
  const Expr a = node.inputOfRankAtLeast(0, 1);
  const Expr matrix =
      cast((cast(levels, DType::Float32) - zeroPoint) * perBlock(node.input(2)), a.dtype());
  const Expr transposed = slice(flattenFrom(matrix, 1), 1, 0, depth);
  return {withBias(node, numpyMatMul(a, transpose(transposed, {1, 0})), 5)};
}

} // namespace

OpRows quantizationOps() {
  // `saturate` is for 8-bit floats, and `accuracy_level` only allows less precision.
  constexpr std::string_view windows = "auto_pad dilations group kernel_shape pads strides";
  return {
      {"ConvInteger", importConvInteger, Op::Conv2D, {4, windows}},
      {"DequantizeLinear", importDequantizeLinear, Op::Mul, {3, "axis block_size output_dtype"}},
      {"DynamicQuantizeLinear", importDynamicQuantizeLinear, Op::ClipByValue, {1, ""}},
      {"MatMulInteger", importMatMulInteger, Op::MatMul, {4, ""}},
      {"QLinearConv", importQLinearConv, Op::Conv2D, {9, windows}},
      {"QLinearMatMul", importQLinearMatMul, Op::MatMul, {8, ""}},
      {"QuantizeLinear",
       importQuantizeLinear,
       Op::ClipByValue,
       {3, "axis block_size output_dtype precision saturate"}},
      {"com.microsoft.DequantizeLinear", importDequantizeLinear, Op::Mul, {3, "axis"}},
      {"com.microsoft.DynamicQuantizeMatMul", importDynamicQuantizeMatMul, Op::MatMul, {5, ""}},
      {"com.microsoft.MatMulIntegerToFloat", importMatMulIntegerToFloat, Op::MatMul, {7, ""}},
      {"com.microsoft.MatMulNBits",
       importMatMulNBits,
       Op::MatMul,
       {6, "K N accuracy_level bits block_size weight_prepacked"}},
      {"com.microsoft.QAttention",
       importQAttention,
       Op::Attention,
       {9, "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"}},
      {"com.microsoft.QEmbedLayerNormalization",
       importQEmbedLayerNormalization,
       Op::LayerNorm,
       {18, "epsilon mask_index_type"}},
      {"com.microsoft.QGemm", importQGemm, Op::MatMul, {9, "alpha transA transB"}},
      {"com.microsoft.QLinearAdd", importQLinearBinary<Op::Add>, Op::Add, {8, ""}},
      {"com.microsoft.QLinearConcat", importQLinearConcat, Op::Concat, {SIZE_MAX, "axis"}},
      {"com.microsoft.QLinearGlobalAveragePool",
       importQLinearGlobalAveragePool,
       Op::ReduceMean,
       {5, "channels_last"}},
      {"com.microsoft.QLinearLeakyRelu", importQLinearActivation, Op::Select, {5, "alpha"}},
      {"com.microsoft.QLinearMul", importQLinearBinary<Op::Mul>, Op::Mul, {8, ""}},
      {"com.microsoft.QLinearSigmoid", importQLinearActivation, Op::Sigmoid, {5, ""}},
      {"com.microsoft.QuantizeLinear", importQuantizeLinear, Op::ClipByValue, {3, "axis"}},
  };
}

} // namespace gradfuse::onnx
