#include "Batch/Rows.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::batching {
namespace {

/// Reshapes in one step, since the passes that match patterns look through one Reshape only.
Expr viewAs(Expr x, IntsRef shape) {
  const Node *earlier = x.builder().graph().producer(x, Op::Reshape);
  return reshape(earlier && !shape.equals(x.shape()) ? x.builder()(earlier->operands[0]) : x,
                 shape);
}

Shape withRows(Shape shape, std::int64_t axis, std::int64_t count) {
  if (shape.empty())
    return {count};
  shape[axis] = elementCount({shape[axis], count});
  return shape;
}

std::int64_t runAt(IntsRef shape, Place place) {
  return shape.empty() ? 1 : place.inner * elementCount(shape.drop_front(place.axis + 1));
}

/// A dim of 1 comes first. Between two other axes the rows lead the second, as they lead the heads
/// of attention, unless that is the last axis, which holds features.
Places placesWithRun(IntsRef shape, std::int64_t run) {
  if (shape.empty())
    return {Place()};
  Places places;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis)
    if (const std::int64_t after = runAt(shape, {axis, 1});
        after > 0 && run % after == 0 && shape[axis] % (run / after) == 0)
      places.push_back({axis, run / after});
  const auto rank = [&](Place place) {
    return shape[place.axis] == 1                                  ? 0
           : place.inner > 1 && place.axis + 1 < std::ssize(shape) ? 1
                                                                   : 2;
  };
  llvm::stable_sort(places, [&](Place a, Place b) { return rank(a) < rank(b); });
  return places;
}

} // namespace

Rows::Rows(Expr value, std::int64_t count) : value_(value), count_(count), shape_(value.shape()) {}

Rows::Rows(Expr value, std::int64_t count, Place place, bool isOnBatchAxis) : Rows(value, count) {
  shape_[place.axis] /= count;
  if (value.type().elements() == 0) {
    value_ = value.builder().splat(value.dtype(), shape_, 0);
    return;
  }
  place_ = place;
  const auto isUnit = [&](Place host) { return shape_[host.axis] == 1; };
  isOnBatchAxis_ = isUnit(place) && (isOnBatchAxis || llvm::count_if(hosts(), isUnit) == 1);
}

std::int64_t Rows::run() const { return runAt(shape_, *place_); }

Places Rows::hosts() const {
  Places places = placesWithRun(shape_, run());
  if (!shape_.empty() && (shape_[place_->axis] == 1 || shape_[places.front().axis] != 1))
    std::stable_partition(places.begin(), places.end(), [&](Place one) { return one == *place_; });
  return places;
}

std::optional<std::int64_t> Rows::gap() const {
  for (std::int64_t position = 0; position <= rank(); ++position)
    if (elementCount(IntsRef(shape_).drop_front(position)) == run())
      return position;
  return std::nullopt;
}

/// The shape of the result is arbitrary.
Expr Rows::inRunsOf(std::int64_t run) const {
  const std::int64_t elements = elementCount(shape_);
  if (isShared())
    return broadcastTo(viewAs(value_, {elements / run, 1, run}), {elements / run, count_, run});
  const auto regroup = [&](Expr x, std::int64_t from, std::int64_t to) {
    if (from == to)
      return x;
    return transpose(from < to ? viewAs(x, {elements / to, to / from, count_, from})
                               : viewAs(x, {elements / from, count_, from / to, to}),
                     {0, 2, 1, 3});
  };
  const std::int64_t own = this->run();
  return own % run == 0 || run % own == 0 ? regroup(value_, own, run)
                                          : regroup(regroup(value_, own, elements), elements, run);
}

Rows Rows::movedTo(Place place) const {
  if (place_ == place)
    return *this;
  const Shape whole = withRows(shape_, place.axis, count_);
  // Empty rows have no place, so the caller gets the tensor that it asks for as a shared one.
  if (elementCount(shape_) == 0)
    return {value_.builder().splat(value_.dtype(), whole, 0), count_};
  const bool broadcasts = isShared() && (shape_.empty() || shape_[place.axis] == 1);
  const Expr moved =
      broadcasts ? broadcastTo(value_, whole) : viewAs(inRunsOf(runAt(shape_, place)), whole);
  return Rows(moved, count_, place).reshaped(shape_);
}

Rows Rows::reshaped(const Shape &shape) const {
  if (shape == shape_)
    return *this;
  if (isShared())
    return {reshape(value_, shape), count_};
  const Places places = placesWithRun(shape, run());
  if (places.empty())
    return movedTo(front()).reshaped(shape);
  Rows result(viewAs(value_, withRows(shape, places[0].axis, count_)), count_, places[0]);
  result.shape_ = shape;
  result.isOnBatchAxis_ &= !shape.empty();
  return result;
}

Rows Rows::withRank(std::int64_t rank) const {
  if (rank == this->rank())
    return *this;
  Shape shape(rank - this->rank(), 1);
  shape.append(shape_);
  if (!isOnBatchAxis_)
    return reshaped(shape);
  const Place place{place_->axis + rank - this->rank(), 1};
  return {viewAs(value_, withRows(shape, place.axis, count_)), count_, place, true};
}

Rows Rows::withOwnAxis(std::int64_t position) const {
  Shape shape = shape_;
  shape.insert(shape.begin() + position, 1);
  return reshaped(shape).movedTo({position, 1});
}

Rows Rows::heldBy(Expr other) const {
  Rows result = *this;
  result.value_ = other;
  return result;
}

} // namespace gradfuse::batching
