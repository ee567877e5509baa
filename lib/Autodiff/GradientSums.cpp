#include "GradientSums.h"

#include "gradfuse/IR/Math.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

namespace gradfuse::autodiff {
namespace {

using Terms = llvm::SmallVectorImpl<ValueId>;

ValueId sumOfTerms(Builder &build, Terms &terms) {
  if (terms.size() > 1)
    terms.assign(1, build.create(terms.size() == 2 ? Op::Add : Op::AddN, terms));
  return terms.empty() ? ValueId() : terms.front();
}

/// Every term stays in memory until it is summed, and an unrolled loop gives hundreds.
void addTerm(Builder &build, Terms &terms, ValueId term) {
  constexpr std::size_t mostTerms = 8;
  if (terms.size() == mostTerms)
    sumOfTerms(build, terms);
  terms.push_back(term);
}

/// A tensor that stands at `begin` in a larger one, which is zero elsewhere.
struct Patch {
  Expr value;
  Ints begin;

  std::int64_t end(std::int64_t axis) const { return begin[axis] + value.dim(axis); }
};
using Patches = std::vector<Patch>;

struct Bounds {
  Ints begin, end;
};

Bounds boundsOf(llvm::ArrayRef<Patch> patches) {
  Bounds bounds{patches[0].begin, patches[0].begin};
  for (const Patch &patch : patches) {
    for (std::int64_t axis = 0; axis < patch.value.rank(); ++axis) {
      bounds.begin[axis] = std::min(bounds.begin[axis], patch.begin[axis]);
      bounds.end[axis] = std::max(bounds.end[axis], patch.end(axis));
    }
  }
  return bounds;
}

/// The patch with zeros around it, up to those bounds.
Expr paddedTo(const Patch &patch, const Bounds &bounds) {
  Ints shape, begin, end;
  for (std::int64_t axis = 0; axis < patch.value.rank(); ++axis) {
    shape.push_back(bounds.end[axis] - bounds.begin[axis]);
    begin.push_back(patch.begin[axis] - bounds.begin[axis]);
    end.push_back(patch.end(axis) - bounds.begin[axis]);
  }
  if (shape == patch.value.shape())
    return patch.value;
  return patch.value.builder().create(Op::StridedSliceGrad, {patch.value},
                                      {{attr::shape, shape},
                                       {attr::begin, begin},
                                       {attr::end, end},
                                       {attr::strides, Ints(shape.size(), 1)}});
}

Patch addPatches(llvm::ArrayRef<Patch> patches) {
  Builder &build = patches[0].value.builder();
  const Bounds bounds = boundsOf(patches);
  Values terms;
  for (const Patch &patch : patches)
    addTerm(build, terms, paddedTo(patch, bounds));
  return {build(sumOfTerms(build, terms)), bounds.begin};
}

/// For patches that follow one another along the axis, without overlap.
Patch concatPatches(llvm::ArrayRef<Patch> patches, std::int64_t axis) {
  const Bounds bounds = boundsOf(patches);
  Bounds own = bounds;
  Exprs pieces;
  for (const Patch &patch : patches) {
    own.end[axis] = patch.end(axis);
    pieces.push_back(paddedTo(patch, own));
    own.begin[axis] = own.end[axis];
  }
  return {concat(pieces, axis), bounds.begin};
}

/// A stack holds the patches that cover one range of an axis, and a layer holds stacks that do not
/// overlap, in order.
using Layer = std::vector<Patches>;

/// As few layers as the overlaps allow.
std::vector<Layer> layersAlong(llvm::ArrayRef<Patch> patches, std::int64_t axis) {
  std::map<std::pair<std::int64_t, std::int64_t>, Patches> stacks;
  for (const Patch &patch : patches)
    stacks[{patch.begin[axis], patch.end(axis)}].push_back(patch);
  std::vector<Layer> layers;
  std::multimap<std::int64_t, std::size_t> layerByEnd;
  for (auto &[range, stack] : stacks) {
    std::size_t layer = layers.size();
    if (!layerByEnd.empty() && layerByEnd.begin()->first <= range.first)
      layer = layerByEnd.extract(layerByEnd.begin()).mapped();
    else
      layers.emplace_back();
    layers[layer].push_back(std::move(stack));
    layerByEnd.emplace(range.second, layer);
  }
  return layers;
}

/// The sum of the patches. Each level of the recursion settles one axis.
Patch joinPatches(llvm::ArrayRef<Patch> patches) {
  std::vector<Layer> layers;
  std::int64_t axis = 0;
  for (std::int64_t tried = 0; patches.size() > 1 && tried < patches[0].value.rank(); ++tried) {
    std::vector<Layer> found = layersAlong(patches, tried);
    const bool differ = found.size() > 1 || found[0].size() > 1;
    if (differ && (layers.empty() || found.size() < layers.size())) {
      layers = std::move(found);
      axis = tried;
    }
  }
  if (layers.empty())
    return addPatches(patches);
  Patches joined;
  for (const Layer &layer : layers) {
    Patches row;
    for (const Patches &stack : layer)
      row.push_back(joinPatches(stack));
    joined.push_back(concatPatches(row, axis));
  }
  return addPatches(joined);
}

/// A gradient that is zero but for the `values` that `node` places.
struct Part {
  const Node *node = nullptr;
  ValueId values{}, indices{};
  /// What follows the node, if it has the gradient of a Gather along another axis than the first.
  const Node *transposition = nullptr;
  /// Parts of equal kind can be placed by one node.
  Ints kind{};
};

bool scattersOntoZeros(const Graph &graph, const Node &node) {
  const bool adds = node.op == Op::TensorScatterAdd ||
                    node.attrs.getOr(attr::reduction, ScatterMode::Replace) == ScatterMode::Add;
  const Literal *start = adds ? graph.constantOf(node.operands[0]) : nullptr;
  return start && start->isSplat() && start->doubleAt(0) == 0;
}

std::optional<Part> asPart(Builder &build, ValueId gradient) {
  const Graph &graph = build.graph();
  const Node *transposition = graph.producer(gradient, Op::Transpose);
  const Node *node = graph.producer(transposition ? transposition->operands[0] : gradient);
  if (!node || (transposition && node->op != Op::UnsortedSegmentSum))
    return std::nullopt;
  Part part{node, {}, {}, transposition, {static_cast<std::int64_t>(node->op)}};
  if (node->op == Op::StridedSliceGrad) {
    const Ints &strides = node->attrs.get(attr::strides);
    if (llvm::count(strides, 1) + 1 < std::ssize(strides) ||
        llvm::any_of(strides, [](std::int64_t stride) { return stride < 0; }))
      return std::nullopt;
    part.values = node->operands[0];
    part.kind.append(strides);
  } else if (node->op == Op::UnsortedSegmentSum) {
    part.values = node->operands[0];
    part.indices = node->operands[1];
    if (transposition)
      part.kind.append(transposition->attrs.get(attr::perm));
  } else if (scattersOntoZeros(graph, *node)) {
    part.values = node->operands[2];
    part.indices = node->operands[1];
    Shape shape = build.type(part.indices).shape;
    if (node->op == Op::TensorScatterAdd)
      shape = {shape.back()};
    else
      shape[node->attrs.get(attr::axis)] = -1;
    part.kind.append(shape);
  }
  if (part.indices)
    part.kind.push_back(static_cast<std::int64_t>(build.type(part.indices).dtype));
  return part.values && build.type(part.values).elements() > 0 ? std::optional(part) : std::nullopt;
}

/// An axis that the slices step along is seen as two, [whole steps, place in the step].
Expr joinSlices(Builder &build, llvm::ArrayRef<Part> parts) {
  const Attrs &attrs = parts[0].node->attrs;
  const Shape &whole = attrs.get(attr::shape);
  const Ints &strides = attrs.get(attr::strides);
  const std::int64_t axis = std::max_element(strides.begin(), strides.end()) - strides.begin();
  const std::int64_t stride = strides.empty() ? 1 : std::min(strides[axis], whole[axis]);
  Patches patches;
  for (const Part &part : parts)
    patches.push_back({build(part.values), part.node->attrs.get(attr::begin)});
  if (stride == 1)
    return paddedTo(joinPatches(patches), {Ints(whole.size(), 0), whole});

  for (Patch &patch : patches) {
    patch.value = unsqueeze(patch.value, axis + 1);
    patch.begin.insert(patch.begin.begin() + axis + 1, patch.begin[axis] % stride);
    patch.begin[axis] /= stride;
  }
  Shape split = whole, rounded = whole;
  split[axis] = ceilDiv(whole[axis], stride);
  rounded[axis] = split[axis] * stride;
  split.insert(split.begin() + axis + 1, stride);
  const Expr sum = paddedTo(joinPatches(patches), {Ints(split.size(), 0), split});
  return slice(reshape(sum, rounded), axis, 0, whole[axis]);
}

/// x with its first `count` axes as one.
Expr asList(Expr x, std::int64_t count) {
  Shape shape{elementCount(IntsRef(x.shape()).take_front(count))};
  llvm::append_range(shape, IntsRef(x.shape()).drop_front(count));
  return reshape(x, shape);
}

Expr joinScatters(Builder &build, llvm::ArrayRef<Part> parts) {
  const Node &node = *parts[0].node;
  Exprs values, indices;
  for (const Part &part : parts) {
    values.push_back(build(part.values));
    indices.push_back(build(part.indices));
    if (node.op == Op::TensorScatterElements)
      continue;
    const std::int64_t listed = indices.back().rank() - (node.op == Op::TensorScatterAdd ? 1 : 0);
    values.back() = asList(values.back(), listed);
    indices.back() = asList(indices.back(), listed);
  }
  const std::int64_t axis = node.attrs.getOr(attr::axis, 0);
  const Expr allValues = concat(values, axis), allIndices = concat(indices, axis);
  if (node.op != Op::UnsortedSegmentSum)
    return build.create(node.op, {node.operands[0], allIndices, allValues}, node.attrs);
  const Expr sums = build.create(node.op, {allValues, allIndices}, node.attrs);
  const Node *transposition = parts[0].transposition;
  return transposition ? transpose(sums, transposition->attrs.get(attr::perm)) : sums;
}

} // namespace

void GradientSums::add(ValueId value, ValueId gradient) {
  const std::optional<Part> part = asPart(build_, gradient);
  if (!part)
    return addTerm(build_, terms_[value], gradient);
  Parts &parts = parts_[value.index];
  parts.gradients.push_back(gradient);
  parts.elements += build_.type(part->values).elements();
  if (parts.elements >= build_.type(value).elements())
    placeParts(value);
}

ValueId GradientSums::total(ValueId value) {
  placeParts(value);
  return sumOfTerms(build_, terms_[value]);
}

void GradientSums::placeParts(ValueId value) {
  const auto found = parts_.find(value.index);
  if (found == parts_.end())
    return;
  std::map<Ints, std::vector<Part>> kinds;
  for (const ValueId gradient : found->second.gradients) {
    const Part part = *asPart(build_, gradient);
    kinds[part.kind].push_back(part);
  }
  parts_.erase(found);
  for (const auto &[kind, parts] : kinds) {
    const Part &first = parts[0];
    ValueId placed = (first.transposition ? first.transposition : first.node)->result();
    if (parts.size() > 1)
      placed = first.indices ? joinScatters(build_, parts) : joinSlices(build_, parts);
    addTerm(build_, terms_[value], placed);
  }
}

} // namespace gradfuse::autodiff
