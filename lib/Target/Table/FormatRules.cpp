#include "gradfuse/Target/FormatRules.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Tensor/Convert.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

bool isVolumeFormat(Format format) {
  return format == Format::NDC1HWC0 || format == Format::FractalZ3D;
}

bool blocksChannels(Format format) {
  return format == Format::NC1HWC0 || format == Format::NDC1HWC0;
}

std::int64_t formatRank(Format format) { return isVolumeFormat(format) ? 5 : 4; }
bool isAligned(std::int64_t size) { return size % blockSize == 0; }
bool isScalar(const Type &type) { return type.rank() <= 1 && type.elements() == 1; }

/// The reshape type that makes the first two dims N and C.
ReshapeType batchFirst(std::int64_t rank, Format format) {
  const std::string_view axes = isVolumeFormat(format) ? "NCDHW" : "NCHW";
  return rank >= 2 && rank < formatRank(format) ? ReshapeType(axes.substr(0, rank)) : ReshapeType();
}

/// The dims that a format cuts into blocks, if the shape has the rank that broadcasting needs.
std::optional<IntsRef> blockedDims(IntsRef shape, Format format) {
  const auto rank = static_cast<std::int64_t>(shape.size());
  if (format == Format::FractalNZ)
    return rank >= 2 ? std::optional(shape.take_back(2)) : std::nullopt;
  if (rank != formatRank(format))
    return std::nullopt;
  if (!isBlocked(format))
    return IntsRef();
  return blocksChannels(format) ? shape.slice(1, 1) : shape.take_front(2);
}

bool allowsElementwise(const NodeRows &kernel, Layouts &layouts) {
  const Type &result = kernel.result();
  const Layout layout = layouts.back();
  const std::optional<IntsRef> dims = blockedDims(result.shape, layout.format);
  const bool broadcasts = blocksChannels(layout.format) || layout.format == Format::FractalNZ ||
                          layout.format == Format::C1HWNCoC0 || !isBlocked(layout.format);
  for (std::size_t slot = 0; slot < kernel.operandCount(); ++slot) {
    const Type &operand = kernel.types[slot];
    if (operand.shape != result.shape && isScalar(operand)) {
      layouts[slot] = {};
      if (isBlocked(layout.format) && !(dims && llvm::all_of(*dims, isAligned)))
        return false;
    } else if (layouts[slot] != layout ||
               (operand.shape != result.shape &&
                !(broadcasts && dims && blockedDims(operand.shape, layout.format) == dims))) {
      return false;
    }
  }
  return true;
}

bool allowsReduction(const NodeRows &kernel, const Layouts &layouts) {
  const Ints &axes = kernel.node.attrs.get(attr::axes);
  const std::int64_t rank = kernel.types[0].rank();
  if (layouts[0] != layouts[1])
    return false;
  if (layouts[0].format == Format::FractalNZ)
    return rank >= 3 && (axes.empty() || axes.back() < rank - 2);
  return rank == 4 && kernel.node.attrs.get(attr::keepDims) &&
         (!isBlocked(layouts[0].format) ||
          (layouts[0].format == Format::NC1HWC0 && !llvm::is_contained(axes, 1)));
}

bool allowsPerChannel(const NodeRows &kernel, Layouts &layouts) {
  const Format format = layouts[0].format;
  const std::int64_t rank = kernel.types[0].rank();
  if (format == Format::FractalNZ)
    return kernel.node.op == Op::BiasAddGrad && rank == 2;
  if (isBlocked(format) ? isVolumeFormat(format) != (rank == 5) : rank != 4)
    return false;
  for (std::size_t slot = 0; slot < layouts.size(); ++slot)
    if (!layouts[slot].isDefault())
      layouts[slot].reshapeType = batchFirst(kernel.types[slot].rank(), layouts[slot].format);
  return true;
}

/// Parts may be joined along a blocked axis only where blocks end.
bool allowsJoin(const NodeRows &kernel, const Layouts &layouts) {
  const std::int64_t axis = kernel.node.attrs.get(attr::axis);
  const Format format = layouts[0].format;
  return llvm::all_of(layouts, [&](const Layout &layout) { return layout == layouts[0]; }) &&
         (format == Format::NC1HWC0 || !isBlocked(format)) &&
         llvm::all_of(kernel.types, [&](const Type &type) {
           return type.rank() == 4 && (axis != 1 || !isBlocked(format) || isAligned(type.dim(1)));
         });
}

bool allowsConvolution(const NodeRows &kernel, Layouts &layouts) {
  const Op op = kernel.node.op;
  const std::int64_t groups = kernel.node.attrs.getOr(attr::group, 1);
  for (Layout &layout : layouts)
    layout.groups = 1;
  Layout &filter =
      layouts[op == Op::Conv2DBackpropFilter || op == Op::Conv3DBackpropFilter ? 2 : 1];
  if (groups == 1 || !isBlocked(filter.format))
    return true;
  filter.groups = static_cast<std::int32_t>(groups);
  return filter.format == Format::FracZ && filter.groups == groups;
}

/// Without an epsilon the update of padding is 0/0, which would stay in the weight.
bool allowsAdam(const NodeRows &kernel, const Layouts &layouts) {
  constexpr std::size_t epsilonSlot = 8;

  const Literal *epsilon = kernel.graph.constantOf(kernel.node.operands[epsilonSlot]);
  return (epsilon != nullptr && epsilon->doubleAt(0) >= smallestSafeEpsilon) ||
         !hasPadding(kernel.types[0].with(layouts[0]));
}

/// The kernels that work along an axis would take its padding for data.
bool allowsAlongAxis(const NodeRows &kernel, const Layouts &layouts) {
  const Op op = kernel.node.op;
  const bool worksAlongAxis = kernel.node.attrs.has(attr::axis) || op == Op::ElemAny ||
                              op == Op::SoftmaxCrossEntropyWithLogits;
  // A normalization's other axes meet its statistics and its vectors.
  const bool hasOneShape = llvm::all_of(
      kernel.types, [&](const Type &type) { return type.shape == kernel.result().shape; });
  for (std::size_t slot = 0; worksAlongAxis && slot < layouts.size(); ++slot)
    if (const Type type = kernel.types[slot].with(layouts[slot]); hasPadding(type)) {
      if (!hasOneShape || !kernel.node.attrs.has(attr::axis))
        return false;
      const std::int64_t axis = kernel.node.attrs.get(attr::axis);
      if (paddedType(type).dim(axis) != type.dim(axis))
        return false;
    }
  return true;
}

bool allowsOp(const NodeRows &kernel, Layouts &layouts) {
  const Op op = kernel.node.op;
  if (isPerChannel(op))
    return allowsPerChannel(kernel, layouts);
  if (op == Op::Concat || op == Op::Split)
    return allowsJoin(kernel, layouts);
  switch (opInfo(op).kind) {
  case OpKind::Elementwise:
    return allowsElementwise(kernel, layouts);
  case OpKind::Reduction:
    return allowsReduction(kernel, layouts);
  case OpKind::Contraction:
    return isMatrixProduct(op) || allowsConvolution(kernel, layouts);
  case OpKind::Control:
    return false;
  default:
    return true;
  }
}

} // namespace

bool allDefault(llvm::ArrayRef<Layout> layouts) {
  return llvm::all_of(layouts, [](const Layout &layout) { return layout.isDefault(); });
}

bool canHold(const Type &type) {
  const Format format = type.layout.format;
  if (type.layout.isRowMajor())
    return true;
  if (format == Format::FractalNZ)
    return type.rank() >= 2 || (type.rank() == 1 && (type.dim(0) == 1 || isAligned(type.dim(0))));
  if (type.rank() > formatRank(format))
    return false;
  const Shape shape = extendedShape(type);
  if (format == Format::FractalZnLstm)
    return shape[0] % 4 == 0 && shape[1] >= shape[0] / 4 && shape[2] * shape[3] == 1;
  return shape[0] % type.layout.groups == 0;
}

bool takesReshapeType(const Type &type, Format format, ReshapeType reshapeType) {
  const std::string_view axes = reshapeType.str();
  return format != Format::FractalNZ && type.rank() < formatRank(format) &&
         static_cast<std::int64_t>(axes.size()) == type.rank() &&
         (isVolumeFormat(format) || axes.find('D') == std::string_view::npos);
}

bool isPerChannel(Op op) {
  constexpr std::array ops{Op::BiasAdd,
                           Op::BiasAddGrad,
                           Op::BatchNorm,
                           Op::BatchNormGrad,
                           Op::BNInfer,
                           Op::BNInferGrad,
                           Op::BNTrainingReduce,
                           Op::BNTrainingUpdate,
                           Op::BNTrainingUpdateV3,
                           Op::BNTrainingUpdateGrad,
                           Op::BNTrainingReduceGrad};
  return llvm::is_contained(ops, op);
}

bool rowsDependOnValues(Op op) {
  return op == Op::Adam || op == Op::AdamWeightDecay || op == Op::Lamb;
}

bool isMatrixProduct(Op op) { return op == Op::MatMul || op == Op::BatchMatMul; }

bool isConvolution(Op op) { return opInfo(op).kind == OpKind::Contraction && !isMatrixProduct(op); }

std::optional<PoolForm> poolForm(Op op) {
  constexpr std::array ops{Op::MaxPool,   Op::AvgPool,   Op::MaxPoolGrad,   Op::AvgPoolGrad,
                           Op::MaxPool3D, Op::AvgPool3D, Op::MaxPool3DGrad, Op::AvgPool3DGrad};
  const auto position = llvm::find(ops, op) - ops.begin();
  if (position == std::ssize(ops))
    return std::nullopt;
  return PoolForm{position % 2 == 0, position % 4 >= 2, 2 + position / 4};
}

bool applyFormatRules(const NodeRows &kernel, Layouts &layouts) {
  if (!allowsOp(kernel, layouts))
    return false;
  for (std::size_t slot = 0; slot < layouts.size(); ++slot)
    if (!canHold(kernel.types[slot].with(layouts[slot])))
      return false;
  const Op op = kernel.node.op;
  if (rowsDependOnValues(op))
    return allowsAdam(kernel, layouts);
  return op == Op::Concat || op == Op::Split || allowsAlongAxis(kernel, layouts);
}

std::optional<Layout> layoutAfterReshape(const Type &from, IntsRef shape) {
  const Format format = from.layout.format;
  Type to{from.dtype, Shape(shape.begin(), shape.end()), from.layout};
  if (format == Format::FractalNZ) {
    const std::optional<IntsRef> matrix = blockedDims(shape, format);
    return matrix && matrix == blockedDims(from.shape, format) ? std::optional(to.layout)
                                                               : std::nullopt;
  }
  if (!isBlocked(format) || format == Format::FractalZnLstm || to.rank() == 0 ||
      to.rank() > formatRank(format) || !llvm::is_sorted(extendedAxes(from)))
    return std::nullopt;
  // H and W lie together in the buffer, so only the dims before them must stay.
  const Shape extended = extendedShape(from);
  for (const ReshapeType reshapeType : {ReshapeType(), batchFirst(to.rank(), format)}) {
    to.layout.reshapeType = reshapeType;
    if (IntsRef(extendedShape(to)).drop_back(2) == IntsRef(extended).drop_back(2))
      return to.layout;
  }
  return std::nullopt;
}

Ints storageOrder(const Type &type) {
  Ints order = axisRange(0, type.rank());
  if (type.layout.isRowMajor())
    return order;
  // Where N, C, H and W lie.
  const Ints places = type.layout.format == Format::NHWC ? Ints{0, 3, 1, 2} : Ints{3, 2, 0, 1};
  const Ints axes = extendedAxes(type);
  llvm::sort(order, [&](auto a, auto b) { return places[axes[a]] < places[axes[b]]; });
  return order;
}

bool convertsForFree(const Type &type) {
  if (isBlocked(type.layout.format))
    return type.rank() <= 1 && !hasPadding(type);
  Ints order = storageOrder(type);
  llvm::erase_if(order, [&](std::int64_t axis) { return type.dim(axis) == 1; });
  return llvm::is_sorted(order);
}

} // namespace gradfuse::target
