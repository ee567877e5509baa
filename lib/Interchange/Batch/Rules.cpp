// Each rule finds a host that its op treats index by index, and runs the op once with that dim
// multiplied. So no element of a result can depend on another row.
#include "Batch/Rules.h"

#include "Common/Building.h"
#include "gradfuse/IR/Analysis.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::batching {
namespace {

using RowsRef = llvm::ArrayRef<Rows>;

bool areShared(RowsRef operands) { return llvm::all_of(operands, std::mem_fn(&Rows::isShared)); }

/// The operand that would cost the most to move.
const Rows &leadOf(RowsRef operands) {
  const auto weight = [](const Rows &x) {
    return std::tuple(!x.isShared(), elementCount(x.shape()), x.isOnBatchAxis());
  };
  return *std::max_element(operands.begin(), operands.end(),
                           [&](const Rows &a, const Rows &b) { return weight(a) < weight(b); });
}

template <class Test> std::optional<Place> hostWhere(const Rows &x, Test test) {
  const Places hosts = x.hosts();
  const auto *found = llvm::find_if(hosts, test);
  return found == hosts.end() ? std::nullopt : std::optional(*found);
}

bool hasBatchAt(const Rows &x, std::int64_t axis) {
  return x.isOnBatchAxis() && x.place().axis == axis;
}

/// An op that is ready to run on all rows.
struct Site {
  Operation operation;
  RowsList operands;
  Place place{};

  explicit Site(const Step &step) : operation(step.node), operands(step.in) {}
  Attrs &attrs() { return operation.attrs; }

  void editList(const AttrKey<Ints> &key, llvm::function_ref<void(Ints &)> edit) {
    if (!attrs().has(key))
      return;
    Ints list = attrs().get(key);
    edit(list);
    attrs().set({key, list});
  }

  /// Moves the first operands to `host`, and multiplies the attributes that hold its dim.
  void moveTo(Place host, std::size_t data, std::int64_t count) {
    place = host;
    for (Rows &operand : llvm::MutableArrayRef<Rows>(operands).take_front(data))
      operand = operand.movedTo(host);
    for (const auto *key : {&attr::shape, &attr::end})
      editList(*key, [&](Ints &list) { list[host.axis] *= count; });
  }

  /// Gives the first operands one more dim of 1, which the attributes then pass over.
  void insertAxis(std::int64_t position, std::size_t data) {
    for (Rows &operand : llvm::MutableArrayRef<Rows>(operands).take_front(data)) {
      Shape shape = operand.shape();
      shape.insert(shape.begin() + position, 1);
      operand = operand.reshaped(shape);
    }
    const auto shifted = [&](std::int64_t axis) { return axis < position ? axis : axis + 1; };
    if (attrs().has(attr::axis))
      attrs().set({attr::axis, shifted(attrs().get(attr::axis))});
    editList(attr::axes, [&](Ints &axes) { llvm::transform(axes, axes.begin(), shifted); });
    for (const auto *key : {&attr::shape, &attr::multiples, &attr::end, &attr::strides})
      editList(*key, [&](Ints &list) { list.insert(list.begin() + position, 1); });
    editList(attr::begin, [&](Ints &list) { list.insert(list.begin() + position, 0); });
    editList(attr::pads, [&](Ints &pads) {
      pads.insert(pads.begin() + std::ssize(pads) / 2 + position, 0);
      pads.insert(pads.begin() + position, 0);
    });
  }

  /// The results from `ownResults` on are shared.
  RowsList run(const Step &step, std::size_t ownResults = SIZE_MAX) const {
    Values values;
    for (const Rows &operand : operands)
      values.push_back(operand.value());
    const bool isOnBatchAxis = llvm::any_of(operands, std::mem_fn(&Rows::isOnBatchAxis));
    RowsList results;
    for (const Expr result : step.build.createAll(operation, values))
      results.push_back(results.size() < ownResults ? Rows(result, step.count, place, isOnBatchAxis)
                                                    : Rows(result, step.count));
    return results;
  }
};

/// Hosts the first `data` operands on an axis that the op does not work along, or on a new one at a
/// position up to `lastGap`.
Site besideAxes(const Step &step, Site site, std::size_t data, IntsRef worked,
                std::int64_t lastGap = maxRank) {
  const Rows lead = leadOf(RowsRef(site.operands).take_front(data));
  std::optional<Place> host = hostWhere(lead, [&](Place place) {
    return lead.rank() > 0 && !llvm::is_contained(worked, place.axis) &&
           (place == lead.place() || lead.shape()[place.axis] == 1);
  });
  if (!host) {
    const std::int64_t gap = lead.gap().value_or(0);
    host = {gap <= lastGap ? gap : 0, 1};
    site.insertAxis(host->axis, data);
  }
  site.moveTo(*host, data, step.count);
  return site;
}

template <class Test> Ints axesWhere(std::int64_t rank, Test test) {
  Ints axes = axisRange(0, rank);
  llvm::erase_if(axes, [&](std::int64_t axis) { return !test(axis); });
  return axes;
}

Ints axesOf(const Attrs &attrs) {
  return attrs.has(attr::axis) ? Ints{attrs.get(attr::axis)} : attrs.get(attr::axes);
}

/// For an op that combines the elements along its `axes` or `axis`.
RowsList combineAlongAxes(const Step &step, std::size_t data = 1) {
  if (!areShared(RowsRef(step.in).drop_front(data)))
    return {};
  const Op op = step.node.op;
  Ints worked = axesOf(step.node.attrs);
  if (op == Op::LayerNorm)
    worked = axisRange(worked[0], step.in[0].rank());
  for (const std::int64_t axis : worked)
    if (hasBatchAt(step.in[0], axis))
      refuseMixing(step.node, "works along the batch axis");
  Site site = besideAxes(step, Site(step), data, worked, op == Op::LayerNorm ? worked[0] : maxRank);
  if (op == Op::Argmax || op == Op::Argmin ||
      (opInfo(op).kind == OpKind::Reduction && !site.attrs().get(attr::keepDims)))
    site.place.axis -= llvm::count_if(axesOf(site.attrs()),
                                      [&](std::int64_t axis) { return axis < site.place.axis; });
  return site.run(step);
}

/// Where operands differ in the host's dim, the rows get an axis of their own inside it.
void splitHost(Site &site, std::size_t data, std::int64_t rank, std::int64_t dim) {
  const auto [axis, inner] = site.place;
  const std::int64_t outer = dim / inner;
  for (Rows &operand : llvm::MutableArrayRef<Rows>(site.operands).take_front(data)) {
    if (operand.rank() < rank - axis)
      continue;
    Shape shape = operand.shape();
    auto *host = shape.end() - (rank - axis);
    const bool isWhole = std::exchange(*host, 1) == dim;
    if (inner > 1)
      host = shape.insert(host + 1, isWhole ? inner : 1) - 1;
    if (outer > 1)
      shape.insert(host, isWhole ? outer : 1);
    operand = operand.reshaped(shape);
  }
  site.place = {outer > 1 ? axis + 1 : axis, 1};
}

/// For an op whose first `data` operands broadcast over all but their last `core` axes.
RowsList broadcastAmong(const Step &step, Site site, std::size_t data, std::int64_t core) {
  const auto operands = llvm::MutableArrayRef<Rows>(site.operands).take_front(data);
  Shape outer{1};
  for (const Rows &operand : operands)
    outer =
        broadcastShapes(outer, IntsRef(operand.shape()).drop_back(std::min(core, operand.rank())));
  const std::int64_t rank = std::ssize(outer) + core;
  for (Rows &operand : operands)
    if (!operand.isShared())
      operand = operand.withRank(rank);

  const Rows &lead = leadOf(operands);
  const auto isOuter = [&](Place place) { return place.axis < std::ssize(outer); };
  const auto isWhole = [&](Place place) {
    return isOuter(place) && lead.shape()[place.axis] == outer[place.axis];
  };
  if (const std::optional<Place> whole = hostWhere(lead, isWhole)) {
    site.place = *whole;
  } else {
    const std::int64_t axis = hostWhere(lead, isOuter).value_or(Place()).axis;
    site.place = {axis, outer[axis]};
  }
  const std::int64_t fromEnd = rank - site.place.axis, dim = outer[site.place.axis];
  if (!llvm::all_of(operands, [&](const Rows &x) {
        return (x.rank() < fromEnd ? 1 : x.shape().end()[-fromEnd]) == (x.isShared() ? 1 : dim);
      }))
    splitHost(site, data, rank, dim);
  for (Rows &operand : operands)
    if (!operand.isShared())
      operand = operand.movedTo(site.place);
  return site.run(step);
}

RowsList multiplyMatrices(const Step &step) {
  if (!areShared(RowsRef(step.in).drop_front(2)))
    return {};
  const Attrs &attrs = step.node.attrs;
  // By side: the axis that is summed over, and the other axis of the matrix.
  const std::array summed{step.in[0].rank() - (attrs.get(attr::transposeA) ? 2 : 1),
                          step.in[1].rank() - (attrs.get(attr::transposeB) ? 1 : 2)};
  const std::array kept{2 * step.in[0].rank() - 3 - summed[0],
                        2 * step.in[1].rank() - 3 - summed[1]};
  if (hasBatchAt(step.in[0], summed[0]) || hasBatchAt(step.in[1], summed[1]))
    refuseMixing(step.node, "sums over the batch axis");
  if (hasBatchAt(step.in[0], kept[0]) && hasBatchAt(step.in[1], kept[1]))
    refuseMixing(step.node, "multiplies each row with every other");

  Site site(step);
  const std::size_t side = step.in[0].isShared() ? 1 : 0;
  const Rows &x = step.in[side];
  std::optional<Place> host = hostWhere(x, [&](Place place) { return place.axis != summed[side]; });
  if (!host && x.rank() == 2)
    host = {kept[side], x.shape()[kept[side]]};
  const bool hasColumnBias = side == 1 && step.in.size() > 2;
  if (!step.in[1 - side].isShared() || !host || host->axis != kept[side] || hasColumnBias) {
    site.operation.op = Op::BatchMatMul;
    return broadcastAmong(step, site, 2, 2);
  }
  site.operands[side] = x.movedTo(*host);
  site.place = {step.graph.type(step.node.result()).rank() - (side == 0 ? 2 : 1), host->inner};
  return site.run(step);
}

RowsList attend(const Step &step) {
  Site site(step);
  // A bias may not add dims to the scores.
  if (areShared(RowsRef(step.in).take_front(3)))
    site.operands[0] = step.in[0].movedTo(step.in[0].front());
  return broadcastAmong(step, site, step.in.size(), 2);
}

/// For an op on [N,C,...] that treats each of the N on its own.
RowsList imageByImage(const Step &step, std::size_t data = 1, std::size_t ownResults = SIZE_MAX) {
  if (!areShared(RowsRef(step.in).drop_front(data)))
    return {};
  const Rows &lead = leadOf(RowsRef(step.in).take_front(data));
  if (hasBatchAt(lead, 1))
    refuseMixing(step.node, "takes the batch axis for its channels");
  Site site(step);
  site.moveTo(hostWhere(lead, [](Place place) { return place.axis == 0; }).value_or(lead.front()),
              data, step.count);
  return site.run(step, ownResults);
}

bool isRunningStatistic(const Graph &graph, ValueId value) {
  while (const Node *node = graph.producer(value)) {
    if (node->op == Op::BatchNorm)
      return true;
    if (node->op != Op::Cast && node->op != Op::Reshape)
      return false;
    value = node->operands[0];
  }
  return graph.parameterOf(value)->role == Role::Weight;
}

/// In training, the one op that is meant to mix the rows. Exporters also spell instance
/// normalization so, and then without running statistics.
RowsList normalizeBatch(const Step &step) {
  if (!step.node.attrs.get(attr::isTraining))
    return imageByImage(step);
  if (!areShared(RowsRef(step.in).drop_front()) ||
      !isRunningStatistic(step.graph, step.node.operands[3]))
    refuseMixing(step.node, "has no running statistics to tell that it normalizes over the batch");
  return imageByImage(step, 1, 1);
}

RowsList transposeRows(const Step &step) {
  if (step.in[0].rank() == 0)
    return step.in;
  Site site(step);
  site.place = step.in[0].place();
  site.place.axis = inversePermutation(site.attrs().get(attr::perm))[site.place.axis];
  return site.run(step);
}

RowsList broadcastRows(const Step &step) {
  const Shape &shape = step.node.attrs.get(attr::shape);
  Site site(step);
  const Rows x = site.operands[0] = step.in[0].withRank(std::ssize(shape));
  const auto grows = [&](std::int64_t axis) { return x.shape()[axis] != shape[axis]; };
  return besideAxes(step, site, 1, axesWhere(x.rank(), grows)).run(step);
}

/// For StridedSlice, its adjoint, Pad and Tile.
RowsList resizeAxes(const Step &step) {
  const Attrs &attrs = step.node.attrs;
  const Shape &shape = step.in[0].shape();
  const auto changes = [&](std::int64_t axis) {
    return step.graph.type(step.node.result()).shape[axis] != shape[axis] ||
           (attrs.has(attr::strides) && attrs.get(attr::strides)[axis] != 1) ||
           (attrs.has(attr::end) && attrs.get(attr::end)[axis] != shape[axis]);
  };
  return besideAxes(step, Site(step), 1, axesWhere(std::ssize(shape), changes)).run(step);
}

/// For Concat and Split. A host that ends in the rows can be cut between any two of its indices.
RowsList joinOrSplit(const Step &step) {
  const std::int64_t axis = step.node.attrs.get(attr::axis);
  const Rows &lead = leadOf(step.in);
  const auto isOtherUnit = [&](Place place) {
    return place.axis != axis && lead.shape()[place.axis] == 1;
  };
  Site site(step);
  if (lead.place() != Place{axis, 1} || hostWhere(lead, isOtherUnit))
    return besideAxes(step, site, step.in.size(), {axis}).run(step);
  site.moveTo(lead.place(), step.in.size(), step.count);
  site.editList(attr::sizes, [&](Ints &sizes) {
    for (std::int64_t &size : sizes)
      size *= step.count;
  });
  return site.run(step);
}

/// Each row's number, along `axis` of a tensor of that rank.
Expr rowNumbers(const Step &step, std::int64_t axis, std::int64_t rank) {
  return importing::iota(step.build, step.count, axis, rank);
}

RowsList gatherRows(const Step &step) {
  const Rows &x = step.in[0], &indices = step.in[1];
  const std::int64_t axis = step.node.attrs.get(attr::axis);
  if (indices.isShared()) {
    Site site = besideAxes(step, Site(step), 1, {axis});
    if (site.place.axis > site.attrs().get(attr::axis))
      site.place.axis += indices.rank() - 1;
    return site.run(step);
  }
  Rows own = indices.withRank(std::max<std::int64_t>(indices.rank(), 1));
  Expr table = x.value();
  if (!x.isShared()) {
    // With the rows interleaved, an index that counts from the end or is out of range stays so.
    table = x.movedTo({axis, 1}).value();
    own = indices.withOwnAxis(0);
    const Expr scaled = cast(own.value(), DType::Int64) * static_cast<double>(step.count);
    own = own.heldBy(scaled + rowNumbers(step, 0, own.rank()));
  }
  return {Rows(gather(table, own.value(), axis), step.count,
               {axis + own.place().axis, own.place().inner}, own.isOnBatchAxis())};
}

/// For GatherD and its scatter, whose indices may cover only a part of the other axes.
RowsList indexElements(const Step &step) {
  const auto differs = [&](std::int64_t axis) {
    return axis == step.node.attrs.get(attr::axis) ||
           step.in[0].shape()[axis] != step.in[1].shape()[axis];
  };
  return besideAxes(step, Site(step), step.in.size(), axesWhere(step.in[0].rank(), differs))
      .run(step);
}

/// For GatherNd and its scatters. Each tuple of indices gains the row's number.
RowsList indexSlices(const Step &step) {
  Site site(step);
  const bool readsSharedTable = step.node.op == Op::GatherNd && step.in[0].isShared();
  for (Rows &operand : llvm::drop_begin(site.operands, readsSharedTable ? 1 : 0))
    operand = operand.withOwnAxis(0);
  if (!readsSharedTable) {
    const Expr indices = cast(site.operands[1].value(), DType::Int64);
    Shape column = indices.shape();
    column.back() = 1;
    const Expr numbers = broadcastTo(rowNumbers(step, 0, indices.rank()), column);
    site.operands[1] = Rows(concat({numbers, indices}, -1), step.count);
  }
  return site.run(step);
}

RowsList sumSegments(const Step &step) {
  if (!step.in[1].isShared())
    return {};
  Site site(step);
  site.operands[0] = step.in[0].withOwnAxis(step.in[1].rank());
  site.place = {1, 1};
  return site.run(step);
}

RowsList encodeOneHot(const Step &step) {
  if (!areShared(RowsRef(step.in).drop_front()))
    return {};
  Site site(step);
  site.insertAxis(0, 1);
  site.moveTo({}, 1, step.count);
  return site.run(step);
}

/// A random number is a function of its position, so each row gets others.
RowsList draw(const Step &step) {
  Site site(step);
  const std::size_t data = step.node.attrs.has(attr::shape) ? 0 : 1;
  if (!areShared(RowsRef(step.in).drop_front(data)))
    return {};
  if (data == 0) {
    site.insertAxis(0, 0);
    site.moveTo({}, 0, step.count);
    return site.run(step);
  }
  if (step.in[0].isShared())
    site.operands[0] = step.in[0].movedTo(step.in[0].front());
  return besideAxes(step, site, 1, {}).run(step);
}

} // namespace

void refuseMixing(const Node &node, std::string_view how) {
  fail("{} {}, which would mix the rows; keep the batch at 1, or export the model with an open "
       "batch",
       describe(node), how);
}

RowsList applyRule(const Step &step) {
  using enum Op;
  const Op op = step.node.op;
  if (op == BatchNorm)
    return normalizeBatch(step);
  if (hasEffect(step.node))
    refuseMixing(step.node, "stores what it computes from a row");
  if (isRandom(op) || op == DropoutGenMask)
    return draw(step);
  if (opInfo(op).kind == OpKind::Elementwise)
    return broadcastAmong(step, Site(step), step.in.size(), 0);
  if (opInfo(op).kind == OpKind::Reduction)
    return combineAlongAxes(step);
  // clang-format off
  switch (op) {
  case Reshape: case ExpandDims:
    return step.in;
  case Transpose:
    return transposeRows(step);
  case BroadcastTo:
    return broadcastRows(step);
  case StridedSlice: case StridedSliceGrad: case Pad: case Tile:
    return resizeAxes(step);
  case Concat: case Split:
    return joinOrSplit(step);
  case Argmax: case Argmin: case CumSum: case CumProd: case TopK: case Softmax: case LogSoftmax:
  case LayerNorm:
    return combineAlongAxes(step);
  case SoftmaxGrad: case LogSoftmaxGrad:
    return combineAlongAxes(step, 2);
  case MatMul: case BatchMatMul:
    return multiplyMatrices(step);
  case Attention:
    return attend(step);
  case Conv2D: case Conv3D: case Conv2DBackpropInput: case Conv3DBackpropInput:
  case DepthwiseConv2dNative: case MaxPool: case MaxPool3D: case MaxPoolWithArgmax: case AvgPool:
  case AvgPool3D: case BiasAdd:
    return imageByImage(step);
  case SoftmaxCrossEntropyWithLogits:
    return imageByImage(step, 2);
  case Gather:
    return gatherRows(step);
  case GatherD: case TensorScatterElements:
    return indexElements(step);
  case GatherNd: case TensorScatterAdd: case TensorScatterUpdate:
    return indexSlices(step);
  case UnsortedSegmentSum:
    return sumSegments(step);
  case OneHot:
    return encodeOneHot(step);
  case SparseSoftmaxCrossEntropyWithLogits: case ElemAny: case BiasAddGrad: case LayerNormGrad:
  case BatchNormGrad: case Conv2DBackpropFilter: case Conv3DBackpropFilter:
  case DepthwiseConv2dNativeBackpropFilter:
    refuseMixing(step.node, "sums over the batch axis");
  default:
    return {};
  }
  // clang-format on
}

} // namespace gradfuse::batching
