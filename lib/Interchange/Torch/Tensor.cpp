#include "Torch/Tensor.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::torch {
namespace {

/// The values from `view` back to just after `whole`.
Exprs chainOf(Expr whole, Expr view) {
  Exprs chain;
  for (; view.id() != whole.id();
       view = view.builder()(view.builder().graph().producer(view)->operands[0])) {
    ensure(view.builder().graph().producer(view) != nullptr, "a view follows from its storage");
    chain.push_back(view);
  }
  return chain;
}

Expr withSliceReplaced(Expr whole, const Attrs &attrs, Expr value) {
  std::int64_t axis = 0;
  while (axis + 1 < whole.rank() && value.dim(axis) == whole.dim(axis))
    ++axis;
  const std::int64_t begin = attrs.get(attr::begin)[axis], step = attrs.get(attr::strides)[axis];
  if (step == 1) {
    Exprs parts{slice(whole, axis, 0, begin), value,
                slice(whole, axis, begin + value.dim(axis), whole.dim(axis))};
    llvm::erase_if(parts, [&](Expr part) { return part.dim(axis) == 0; });
    return concat(parts, axis);
  }
  Ints isInside(tableSize({whole.dim(axis)}), 0);
  for (std::int64_t index = 0; index < value.dim(axis); ++index)
    isInside[begin + index * step] = 1;
  Builder &build = whole.builder();
  const Expr mask = build.constant(Literal::ofIntegers(DType::Bool, {whole.dim(axis)}, isInside));
  return where(
      alongAxis(mask, axis, whole.rank()),
      build.create(Op::StridedSliceGrad, {value}, attrs.with({attr::shape, whole.shape()})), whole);
}

/// The values of `value`, and the gradient's way of `old`.
Expr withGradientOf(Expr old, Expr value) {
  if (!isFloat(old.dtype()) || old.builder().graph().constantOf(old))
    return detached(value);
  return detached(value) + where(unary(Op::IsFinite, old), old - detached(old), 0);
}

/// Sizes and strides, with neighbouring axes merged where one continues the other.
Ints spacingOf(const TensorMeta &meta) {
  Ints runs;
  for (std::size_t axis = std::min(meta.sizes.size(), meta.strides.size()); axis-- > 0;) {
    const SymbolicInt &size = meta.sizes[axis], &stride = meta.strides[axis];
    if (size.example == 1)
      continue;
    const auto times = [](std::int64_t a, std::int64_t b) {
      return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * b);
    };
    if (!runs.empty() && stride.example == times(runs.end()[-2], runs.back()))
      runs.end()[-2] = times(runs.end()[-2], size.example);
    else
      runs.append({size.example, stride.example});
  }
  return runs;
}

} // namespace

struct Tensor::Storage {
  Expr content;
  const TensorMeta *meta;
  bool hasHistory;
  /// The tensor that this one was detached from, the value that it had at the last look, and how
  /// many such links lead to a tensor that owns its memory.
  TensorRef source{};
  ValueId seen{};
  int depth = 0;

  Expr read() {
    if (const Expr values = source ? source->read() : Expr(); values.id() != seen) {
      content = hasHistory ? withGradientOf(content, values) : detached(values);
      seen = values;
    }
    return content;
  }
};

TensorRef Tensor::owning(Expr value, const TensorMeta *meta, bool hasHistory) {
  TensorRef tensor = std::make_shared<Tensor>();
  tensor->storage_ = std::make_shared<Storage>(Storage{value, meta, hasHistory});
  tensor->meta_ = meta;
  tensor->root_ = tensor->value_ = value;
  return tensor;
}

TensorRef Tensor::viewing(const TensorRef &parent, Expr value, const TensorMeta *meta) {
  TensorRef tensor = std::make_shared<Tensor>(*parent);
  tensor->meta_ = meta;
  tensor->value_ = value;
  return tensor;
}

TensorRef Tensor::detaching(const TensorRef &source) {
  constexpr int deepest = 1000;
  if (source->storage_->depth >= deepest)
    fail("a tensor is detached more than {} times in a row", deepest);
  TensorRef tensor = owning(detached(source->read()), source->meta_, false);
  tensor->storage_->source = source;
  tensor->storage_->seen = source->read();
  tensor->storage_->depth = source->storage_->depth + 1;
  return tensor;
}

Expr Tensor::read() {
  const Expr content = storage_->read();
  if (content.id() == root_.id())
    return value_;
  const Graph &graph = content.builder().graph();
  const Exprs chain = chainOf(root_, value_);
  root_ = value_ = content;
  for (const Expr link : llvm::reverse(chain)) {
    const Node &node = *graph.producer(link);
    Values operands = node.operands;
    operands[0] = value_;
    value_ = content.builder().createAll(node, operands)[graph.resultIndex(link)];
  }
  return value_;
}

void Tensor::write(Expr value, bool isTracked) {
  const Expr old = read();
  if (value.type() != old.type())
    fail("it would turn {} into {} in place, which is not supported", toString(old.type()),
         toString(value.type()));
  if (!isTracked)
    value = storage_->hasHistory ? withGradientOf(old, value) : detached(value);
  storage_->hasHistory |= isTracked;
  storage_->content = withViewReplaced(root_, old, value);
  if (const TensorRef &source = storage_->source) {
    source->write(storage_->content, false);
    storage_->seen = source->read();
  }
}

bool Tensor::hasHistory() const { return storage_->hasHistory; }

bool Tensor::isCutFromHistory() const { return storage_->source && storage_->source->hasHistory(); }

Expr Tensor::readMemory() {
  read();
  const TensorMeta *meta = storage_->meta;
  if (meta == nullptr || std::ssize(meta->strides) != root_.rank())
    fail("its operand has no known layout in memory");
  Ints order = axisRange(0, root_.rank());
  llvm::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
    return meta->strides[a].example > meta->strides[b].example;
  });
  TensorMeta sorted;
  for (const std::int64_t axis : order) {
    sorted.sizes.push_back(meta->sizes[axis]);
    sorted.strides.push_back(meta->strides[axis]);
  }
  if (const Ints runs = spacingOf(sorted); runs.size() > 2 || (runs.size() == 2 && runs[1] != 1))
    fail("its operand has gaps in memory, which is not supported; make it contiguous");
  return flattenFrom(transpose(root_, order), 0);
}

const TensorMeta *Tensor::metaOfStorage() const { return storage_->meta; }

Expr withViewReplaced(Expr whole, Expr view, Expr value) {
  if (view.type().elements() == 0)
    return whole;
  Builder &build = whole.builder();
  for (const Expr link : chainOf(whole, view)) {
    const Node &node = *build.graph().producer(link);
    const Expr parent = build(node.operands[0]);
    if (node.op == Op::Transpose) {
      value = transpose(value, inversePermutation(node.attrs.get(attr::perm)));
    } else if (node.op == Op::StridedSlice) {
      value = withSliceReplaced(parent, node.attrs, value);
    } else if (node.op == Op::Split) {
      Exprs parts = build.exprs(node.results());
      parts[build.graph().resultIndex(link)] = value;
      value = concat(parts, node.attrs.get(attr::axis));
    } else if (node.op != Op::Gather && parent.type().elements() == value.type().elements()) {
      value = reshape(value, parent.shape());
    } else {
      fail("it writes through `expand`, `unfold` or `as_strided`, whose elements may overlap; "
           "clone the tensor first");
    }
  }
  return value;
}

bool haveSameSpacing(const TensorMeta &a, const TensorMeta &b) {
  return spacingOf(a) == spacingOf(b);
}

} // namespace gradfuse::torch
