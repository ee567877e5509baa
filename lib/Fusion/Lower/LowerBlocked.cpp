// Lowers an op whose tensors have device formats.
//
// An op on equal shapes computes on padding as on data, like the library's kernel. Any other op
// masks padding before it reduces, and leaves zeros in the padding of its results.
#include "Lower/Frame.h"
#include "Lower/Lower.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Tensor/Convert.h"

#include <llvm/ADT/IntEqClasses.h>
#include <llvm/ADT/STLExtras.h>

#include <limits>

namespace gradfuse::fusion {
namespace {

bool broadcastsOperands(const Node &node) {
  return opInfo(node.op).kind == OpKind::Elementwise || node.op == Op::BroadcastTo ||
         node.op == Op::Assign;
}

bool reducesAxes(const Node &node) { return opInfo(node.op).kind == OpKind::Reduction; }

Ints longAxes(IntsRef shape) {
  Ints axes = axisRange(0, static_cast<std::int64_t>(shape.size()));
  llvm::erase_if(axes, [&](std::int64_t axis) { return shape[axis] == 1; });
  return axes;
}

/// Finds, for each dim of more than one element in a graph, the axis of one value that it runs
/// along.
class AxisLabels {
public:
  AxisLabels(const Graph &graph, const Uses &uses, ValueId reference)
      : graph_(graph), firstDim_(graph) {
    unsigned dims = 0;
    for (std::uint32_t index = 0; index < graph.valueCount(); ++index) {
      firstDim_[{index}] = dims;
      dims += graph.type({index}).shape.size();
    }
    classes_.grow(dims);
    for (const Node &node : graph.nodes())
      complete_ = complete_ && join(node);
    axisOfClass_.resize(dims, -1);
    for (const std::int64_t axis : longAxes(graph.type(reference).shape))
      axisOfClass_[classes_.findLeader(firstDim_[reference] + axis)] = axis;
    for (std::uint32_t index = 0; index < graph.valueCount(); ++index) {
      Ints axes = uses.isUsed({index}) ? of({index}) : Ints();
      axes.insert(axes.begin(), -1);
      complete_ = complete_ && std::adjacent_find(axes.begin(), axes.end(),
                                                  std::greater_equal<>()) == axes.end();
    }
  }

  /// Whether each value runs along distinct axes of the reference, in their order.
  bool complete() const { return complete_; }
  /// Negative for a dim of one element.
  std::int64_t of(ValueId value, std::int64_t dim) const {
    return axisOfClass_[classes_.findLeader(firstDim_[value] + dim)];
  }
  Ints of(ValueId value) const {
    Ints axes = longAxes(graph_.type(value).shape);
    for (std::int64_t &axis : axes)
      axis = of(value, axis);
    return axes;
  }

private:
  bool join(const Node &node) {
    const Shape &result = graph_.type(node.result()).shape;
    for (const ValueId operand : node.operands) {
      const Shape &shape = graph_.type(operand).shape;
      Ints from = longAxes(shape);
      Ints to = longAxes(result);
      if (broadcastsOperands(node)) {
        to = from;
        for (std::int64_t &axis : to)
          axis += static_cast<std::int64_t>(result.size() - shape.size());
      } else if (reducesAxes(node)) {
        llvm::erase_if(from, [&](std::int64_t axis) {
          return llvm::is_contained(node.attrs.get(attr::axes), axis);
        });
      } else if (node.op == Op::StridedSlice) {
        from = to;
      } else if (!isView(node)) {
        return false;
      }
      if (from.size() != to.size())
        return false;
      for (std::size_t index = 0; index < from.size(); ++index) {
        if (shape[from[index]] != result[to[index]])
          return false;
        classes_.join(firstDim_[operand] + from[index], firstDim_[node.result()] + to[index]);
      }
    }
    return true;
  }

  const Graph &graph_;
  ValueTable<unsigned> firstDim_;
  llvm::IntEqClasses classes_;
  Ints axisOfClass_;
  bool complete_ = true;
};

double neutralElement(Op reduction) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (reduction == Op::ReduceMax || reduction == Op::ReduceMin)
    return reduction == Op::ReduceMax ? -infinity : infinity;
  return reduction == Op::ReduceProd ? 1 : 0;
}

/// Over the device shape: true for data, and false for padding.
Literal dataPositions(const Type &type) {
  const Tensor all = Tensor::of(Literal::splat(DType::Bool, type.shape, 1));
  return convertLayout(all, type.layout).viewAs({DType::Bool, deviceShape(type)}).literal();
}

/// An operand or a result: its value in the logical graph, and its type outside.
struct Boundary {
  ValueId value;
  Type type;
};

class BlockedLowering {
public:
  /// With `uniform`, the frame has one axis, and each value has all of it or one element.
  BlockedLowering(Builder &build, const Graph &logical, const Boundary &reference, Frame frame,
                  bool uniform)
      : build_(build), logical_(logical), reference_(reference.type), frame_(std::move(frame)),
        uses_(logical), labels_(logical, uses_, reference.value), uniform_(uniform),
        mapped_(logical) {}

  std::optional<Exprs> run(llvm::ArrayRef<Expr> parameters, llvm::ArrayRef<Boundary> boundaries) {
    if (!uniform_ && !labels_.complete())
      return std::nullopt;
    for (std::size_t index = 0; index < parameters.size(); ++index)
      if (uses_.isUsed(boundaries[index].value) &&
          !(mapped_[boundaries[index].value] = enter(parameters[index], boundaries[index])))
        return std::nullopt;
    for (const Node &node : logical_.nodes())
      if (!(mapped_[node.result()] = lower(node)))
        return std::nullopt;
    Exprs results;
    for (const Boundary &boundary : boundaries.drop_front(parameters.size()))
      if (!results.emplace_back(leave(mapped_[boundary.value], boundary)))
        return std::nullopt;
    return results;
  }

private:
  Ints axesOf(ValueId value) const {
    if (!uniform_)
      return labels_.of(value);
    return logical_.type(value).elements() > 1 ? Ints{0} : Ints{};
  }

  /// The frame's axes that a boundary with a device format has, if its buffer is laid out as the
  /// frame's. A blocked dim of one element counts, as it has lanes.
  std::optional<Ints> axesInPlace(const Boundary &boundary) const {
    if (uniform_)
      return Ints{0};
    std::optional<Pieces> pieces = piecesOf(boundary.type);
    if (!pieces)
      return std::nullopt;
    llvm::erase_if(*pieces, [](const Piece &piece) { return piece.size == 1; });
    const bool isLikeFrame =
        boundary.type.layout == reference_.layout && boundary.type.rank() == reference_.rank();
    Ints axes;
    for (Piece &piece : *pieces) {
      if (boundary.type.dim(piece.axis) > 1)
        piece.axis = labels_.of(boundary.value, piece.axis);
      else if (!isLikeFrame || reference_.dim(piece.axis) != 1)
        return std::nullopt;
      if (!llvm::is_contained(axes, piece.axis))
        axes.push_back(piece.axis);
    }
    return *pieces == frame_.piecesOver(axes) ? std::optional(axes) : std::nullopt;
  }

  Expr enter(Expr parameter, const Boundary &boundary) const {
    if (isPlain(boundary.type))
      return frame_.fromPlain(parameter, axesOf(boundary.value));
    const std::optional<Ints> axes = axesInPlace(boundary);
    return axes ? viewAs(parameter, frame_.typeOver(parameter.dtype(), *axes)) : Expr();
  }

  Expr leave(Expr value, const Boundary &boundary) const {
    if (isPlain(boundary.type))
      return uniform_ && value.type().elements() > 1 ? Expr() : frame_.toPlain(value);
    const std::optional<Ints> axes = axesInPlace(boundary);
    if (!axes || !llvm::all_of(frame_.axesOf(value),
                               [&](std::int64_t axis) { return llvm::is_contained(*axes, axis); }))
      return {};
    value = spread(value, *axes);
    return uniform_ ? value : frame_.mask(value, *axes, 0);
  }

  /// Broadcasts the value until it varies with those axes too.
  Expr spread(Expr value, IntsRef axes) const {
    const Shape shape = broadcastShapes(value.shape(), frame_.typeOver(value.dtype(), axes).shape);
    return shape == value.shape() ? value
                                  : broadcastAs(value, {value.dtype(), shape, frame_.label()});
  }

  Expr lower(const Node &node) {
    if (node.op == Op::Constant) {
      const Literal &value = node.attrs.get(attr::value);
      return value.isSplat()
                 ? spread(build_.constant(Literal(value.type().dtype, {}, value.bytes())),
                          axesOf(node.result()))
                 : Expr();
    }
    const Expr first = mapped_[node.operands[0]];
    if (node.op == Op::Assign)
      return mapped_[node.operands[1]];
    if (isView(node))
      return first;
    if (node.op == Op::BroadcastTo)
      return spread(first, axesOf(node.result()));
    if (reducesAxes(node))
      return lowerReduction(node, first);
    if (node.op == Op::StridedSlice)
      return lowerSlice(node, first);
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(mapped_[operand]);
    return createPrimitive(build_, node, operands, frame_.label());
  }

  /// The frame's axes that the node's operand has and its result lacks.
  Ints droppedAxes(const Node &node) const {
    Ints axes = axesOf(node.operands[0]);
    const Ints kept = axesOf(node.result());
    llvm::erase_if(axes, [&](std::int64_t axis) { return llvm::is_contained(kept, axis); });
    return axes;
  }

  Expr lowerReduction(const Node &node, Expr operand) const {
    const Ints axes = droppedAxes(node);
    const Attrs attrs{{attr::axes, frame_.deviceAxes(axes)}, {attr::keepDims, true}};
    const double neutral = neutralElement(node.op);
    if (!uniform_)
      operand = frame_.mask(operand, axes, neutral);
    else if (!axes.empty() && hasPadding(reference_))
      operand = frame_.select(dataPositions(reference_), operand, neutral);
    return createPrimitive(build_, {node.op, attrs}, {operand}, frame_.label());
  }

  /// Takes an axis whole, or its first element, which is the first of each of its pieces.
  Expr lowerSlice(const Node &node, Expr operand) const {
    const auto isZero = [](std::int64_t begin) { return begin == 0; };
    if (operand.rank() == 0 || !llvm::all_of(node.attrs.get(attr::begin), isZero))
      return {};
    Ints end = operand.shape();
    for (const std::int64_t axis : frame_.deviceAxes(droppedAxes(node)))
      end[axis] = 1;
    const Attrs attrs{
        {attr::begin, Ints(end.size(), 0)}, {attr::end, end}, {attr::strides, Ints(end.size(), 1)}};
    return createPrimitive(build_, {Op::StridedSlice, attrs}, {operand}, frame_.label());
  }

  Builder &build_;
  const Graph &logical_;
  Type reference_;
  Frame frame_;
  Uses uses_;
  AxisLabels labels_;
  bool uniform_;
  ValueTable<Expr> mapped_;
};

/// Whether the op treats all positions of the reference's buffer alike, whatever they stand for.
/// A full reduction does, under a mask; but a format with pieces has smaller masks.
bool isUniform(const Graph &logical, llvm::ArrayRef<Boundary> boundaries, const Type &reference) {
  const auto fitsBoundary = [&](const Boundary &boundary) {
    return isPlain(boundary.type) ? boundary.type.elements() == 1
                                  : boundary.type.with(reference.dtype) == reference;
  };
  const auto fitsNode = [&](const Node &node) {
    const Type &type = logical.type(node.result());
    if (reducesAxes(node))
      return type.elements() == 1 && (!hasPadding(reference) || !piecesOf(reference));
    return (type.elements() == 1 || type.shape == reference.shape) &&
           (node.op == Op::Constant || isView(node) || broadcastsOperands(node));
  };
  return llvm::all_of(boundaries, fitsBoundary) && llvm::all_of(logical.nodes(), fitsNode);
}

} // namespace

std::optional<Exprs> lowerBlocked(Builder &build, const Graph &logical,
                                  llvm::ArrayRef<Expr> parameters, llvm::ArrayRef<Type> operands,
                                  llvm::ArrayRef<Type> results) {
  llvm::SmallVector<Boundary, 8> boundaries;
  for (std::size_t index = 0; index < operands.size(); ++index)
    boundaries.push_back({logical.parameters()[index].value, operands[index]});
  for (std::size_t index = 0; index < results.size(); ++index)
    boundaries.push_back({logical.outputs[index].value, results[index]});
  const auto importance = [](const Boundary &boundary) {
    return std::tuple(!isPlain(boundary.type), boundary.type.elements(), boundary.type.rank());
  };
  const Boundary &reference = *std::max_element(
      boundaries.begin(), boundaries.end(),
      [&](const Boundary &a, const Boundary &b) { return importance(a) < importance(b); });

  const Type device = loweredType(reference.type);
  const bool uniform = isUniform(logical, boundaries, reference.type);
  std::optional<Pieces> pieces = uniform ? Pieces() : piecesOf(reference.type);
  if (!pieces)
    return std::nullopt;
  if (uniform)
    for (const std::int64_t size : device.shape)
      pieces->push_back({0, size});
  Frame frame(uniform ? Shape{device.elements()} : reference.type.shape, *pieces, device.layout);
  return BlockedLowering(build, logical, reference, std::move(frame), uniform)
      .run(parameters, boundaries);
}

} // namespace gradfuse::fusion
