#include "gradfuse/Loops/Arrays.h"

#include <llvm/ADT/STLExtras.h>

#include <limits>
#include <utility>

namespace gradfuse::loops {

Types typesOf(llvm::ArrayRef<Array> arrays) {
  Types types;
  for (const Array &array : arrays)
    types.push_back({array.dtype, array.shape});
  return types;
}

Ints joined(std::initializer_list<IntsRef> lists) {
  Ints all;
  for (const IntsRef list : lists)
    all.append(list.begin(), list.end());
  return all;
}

static Ints channelsLastOrder(std::int64_t rank) { return joined({{0}, axisRange(2, rank), {1}}); }

Array channelsLast(Arrays &arrays, const Array &x) {
  return arrays.transpose(x, channelsLastOrder(x.rank()));
}

Array channelsFirst(Arrays &arrays, const Array &x) {
  return arrays.transpose(x, inversePermutation(channelsLastOrder(x.rank())));
}

Array Arrays::add(Term term, IntsRef shape) {
  term.elements = elementCount(shape);
  const DType dtype = term.dtype;
  return Array{kernel_.addTerm(std::move(term)), dtype}.reshaped(shape);
}

Array Arrays::load(BufferId buffer, IntsRef shape) {
  return Array{kernel_.load(buffer), kernel_.buffers[buffer].dtype}.reshaped(shape);
}

Array Arrays::splat(DType dtype, IntsRef shape, double value) {
  return splat(Literal::splat(dtype, joined({shape}), value));
}

Array Arrays::splat(const Literal &value) { return add(splatTerm(value), value.type().shape); }

Array Arrays::neutral(Op combine, DType dtype, IntsRef shape) {
  return broadcast(splat(neutralOf(combine, dtype)), shape);
}

Array Arrays::positions(IntsRef shape, std::optional<DType> dtype) {
  const bool exact = elementCount(shape) < (1 << std::numeric_limits<float>::digits);
  return add({.kind = Term::Kind::Position,
              .dtype = dtype.value_or(exact ? DType::Float32 : DType::Int64)},
             shape);
}

Array Arrays::map(Op op, llvm::ArrayRef<Array> operands, std::optional<DType> dtype) {
  Shape shape;
  for (const Array &operand : operands)
    shape = broadcastShapes(shape, operand.shape);
  Term term{.kind = Term::Kind::Map, .dtype = dtype.value_or(operands.back().dtype), .op = op};
  for (const Array &operand : operands)
    term.operands.push_back(broadcast(operand, shape).term);
  return add(std::move(term), shape);
}

Array Arrays::cast(const Array &x, DType dtype) {
  return x.dtype == dtype ? x : map(Op::Cast, x, dtype);
}

/// Whether computing the term again for each repetition costs less than storing it. A thread of a
/// GPU computes a value that is the same along its row only once, so that term may be deeper.
bool Arrays::isCheapToRepeat(const Term &term, const StridedView &view) const {
  constexpr int deepestOfRow = 16, deepestOfColumn = 2;
  return kernel_.hasManyThreads &&
         term.depth <= (coalesced(view).strides.back() == 0 ? deepestOfRow : deepestOfColumn);
}

Array Arrays::view(const Array &x, const StridedView &view) {
  const std::int64_t elements = elementCount(view.shape);
  if (elements == 0 || x.elements() == 0)
    return splat(x.dtype, view.shape, 0);
  if (isIdentity(view, x.elements()))
    return x.reshaped(view.shape);
  const Term &source = kernel_.terms[x.term];
  if (source.kind == Term::Kind::Splat)
    return add(source, view.shape);
  if (source.kind == Term::Kind::View)
    if (const std::optional<StridedView> both = composed(view, source.view))
      return this->view({source.operands[0], x.dtype, {kernel_.terms[source.operands[0]].elements}},
                        *both);
  // The view repeats elements, so store them rather than compute them again for each repetition.
  if (source.computes && elements > x.elements() && !isCheapToRepeat(source, view))
    inMemory(x);
  return add({.kind = Term::Kind::View, .dtype = x.dtype, .operands = {x.term}, .view = view},
             view.shape);
}

Array Arrays::broadcast(const Array &x, IntsRef shape) {
  return view(x, StridedView::broadcast(x.shape, shape));
}

Array Arrays::transpose(const Array &x, IntsRef permutation) {
  return view(x, StridedView::transposed(x.shape, permutation));
}

Array Arrays::lookup(const Array &table, const StridedView &view, Indices indices) {
  return add({.kind = Term::Kind::Lookup,
              .dtype = table.dtype,
              .buffer = inMemory(table),
              .view = view,
              .indices = std::move(indices)},
             view.shape);
}

static Shape reducedShape(Shape shape, IntsRef axes) {
  for (const std::int64_t axis : axes)
    shape[axis] = 1;
  return shape;
}

Array Arrays::reduce(Op combine, const Array &x, IntsRef axes) {
  const Shape kept = reducedShape(x.shape, axes);
  if (x.elements() == 0)
    return neutral(combine, x.dtype, kept);
  if (kept == x.shape)
    return x;
  const Array wide = widened(x);
  const BufferId totals = kernel_.addBuffer(wide.dtype, elementCount(kept));
  kernel_.addJob({.kind = Job::Kind::Reduce,
                  .target = totals,
                  .value = wide.term,
                  .place = StridedView::broadcast(kept, x.shape),
                  .combine = combine});
  return cast(load(totals, kept), x.dtype);
}

Array Arrays::reduceInline(Op combine, const Array &x, IntsRef axes) {
  const Shape kept = reducedShape(x.shape, axes);
  std::optional<Array> total;
  for (std::int64_t term = 0; term * elementCount(kept) < x.elements(); ++term) {
    Ints corner(x.rank(), 0);
    std::int64_t rest = term;
    for (const std::int64_t axis : llvm::reverse(axes))
      corner[axis] = std::exchange(rest, rest / x.shape[axis]) % x.shape[axis];
    const Array next = widened(view(x, StridedView::box(x.shape, kept, corner)));
    total = total ? map(combine, {*total, next}) : next;
  }
  return total ? cast(*total, x.dtype) : neutral(combine, x.dtype, kept);
}

Array Arrays::assemble(IntsRef shape, llvm::ArrayRef<Piece> pieces,
                       std::optional<Array> background) {
  const std::int64_t elements = elementCount(shape);
  if (isIdentity(pieces.front().place, elements))
    return pieces.front().array.reshaped(shape);
  const BufferId whole = kernel_.addBuffer(pieces.front().array.dtype, elements);
  std::optional<JobId> fill;
  if (background)
    fill = kernel_.addJob(
        {.target = whole, .value = broadcast(*background, shape).term, .place = denseView(shape)});
  for (const Piece &piece : pieces)
    kernel_.addJob(
        {.target = whole, .value = piece.array.term, .place = piece.place, .after = fill});
  return load(whole, shape);
}

Array Arrays::update(const Array &base, const Piece &piece, std::optional<Op> combine,
                     Indices indices) {
  const Array wide = widened(base);
  const BufferId whole = kernel_.addBuffer(wide.dtype, base.elements());
  const JobId copy =
      kernel_.addJob({.target = whole, .value = wide.term, .place = denseView(base.shape)});
  kernel_.addJob({.kind = Job::Kind::Update,
                  .target = whole,
                  .value = widened(piece.array).term,
                  .place = piece.place,
                  .combine = combine,
                  .indices = std::move(indices),
                  .after = copy});
  return cast(load(whole, base.shape), base.dtype);
}

BufferView Arrays::viewOfMemory(const Array &x) {
  if (const Term &term = kernel_.terms[x.term]; term.kind == Term::Kind::View)
    if (const std::optional<StridedView> view = composed(denseView(x.shape), term.view))
      return {kernel_.materialize(term.operands[0]), *view};
  return {inMemory(x), denseView(x.shape)};
}

Array Arrays::call(LibraryCall call, DType dtype, IntsRef shape) {
  const BufferId target = kernel_.addBuffer(dtype, elementCount(shape));
  kernel_.addCall(target, std::move(call));
  return load(target, shape);
}

void Arrays::deliver(const Array &x, BufferId argument, bool isInput) {
  if (const Term &term = kernel_.terms[x.term]; term.kind == Term::Kind::Load) {
    if (term.buffer == argument)
      return;
    // A result that lies in scratch memory needs no copy: that buffer becomes the argument.
    if (Buffer &buffer = kernel_.buffers[term.buffer]; !buffer.argument && !isInput) {
      buffer.argument = kernel_.buffers[argument].argument;
      return;
    }
  }
  kernel_.addJob(
      {.target = argument, .value = x.term, .place = denseView(x.shape), .overwrites = isInput});
}

} // namespace gradfuse::loops
