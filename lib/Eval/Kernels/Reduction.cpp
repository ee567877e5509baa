// Ops that combine the elements along axes. Floats accumulate in double, in row-major order.
#include "Kernels/Arithmetic.h"
#include "Kernels/Kernels.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Tensor/Elements.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <numeric>

namespace gradfuse::kernels {
namespace {

template <class T, class Combine> Tensor reduceWith(const Call &call, T initial, Combine combine) {
  const Tensor &x = call[0];
  Shape kept = x.shape();
  for (const std::int64_t axis : call.attrs.get(attr::axes))
    kept[axis] = 1;
  std::vector<T> totals(elementCount(kept), initial);
  RunCursor cursor(StridedView::broadcast(kept, x.shape()));
  std::array<T, chunkSize> chunk;
  for (std::int64_t done = 0; done < x.size();) {
    const Run run = cursor.next(chunkSize);
    loadRun(x, {done, 1, run.count}, chunk.data());
    for (std::int64_t i = 0; i < run.count; ++i) {
      T &total = totals[run.offset + i * run.stride];
      total = combine(total, chunk[i]);
    }
    done += run.count;
  }
  return tensorOf(call.result(), totals);
}

/// Sorting counts NaN as the largest value, as PyTorch's topk does.
template <class T> Tensors topKOf(const Call &call) {
  const std::int64_t axis = call.attrs.get(attr::axis);
  const bool smallest = call.attrs.get(attr::smallest);
  const AroundAxis from(call[0].shape(), axis), to(call.result().shape, axis);
  std::vector<T> line(from.size), values(call.result().elements());
  std::vector<std::int64_t> order(from.size), indices(values.size());
  const auto comesFirst = [&](std::int64_t i, std::int64_t j) {
    if (isAbove(line[i], line[j]))
      return !smallest;
    return isAbove(line[j], line[i]) ? smallest : i < j;
  };
  for (std::int64_t at = 0; to.size > 0 && at < from.lines(); ++at) {
    loadRun(call[0], {from.at(at, 0), from.inner, from.size}, line.data());
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + to.size, order.end(), comesFirst);
    for (std::int64_t rank = 0; rank < to.size; ++rank) {
      values[to.at(at, rank)] = line[order[rank]];
      indices[to.at(at, rank)] = order[rank];
    }
  }
  return {tensorOf(call.results[0], values), tensorOf(call.results[1], indices)};
}

} // namespace

Tensor reduce(const Call &call) {
  const DType dtype = call[0].dtype();
  return withWideType(dtype, [&]<class T>(T zero) {
    switch (call.op) {
    case Op::ReduceSum:
      return reduceWith(call, zero, plus);
    case Op::ReduceProd:
      return reduceWith(call, T{1}, times);
    case Op::ReduceMax:
      return reduceWith(call, lowestValue<T>(dtype), larger);
    default:
      return reduceWith(call, highestValue<T>(dtype), smaller);
    }
  });
}

Tensor argExtreme(const Call &call) {
  const AroundAxis shape(call[0].shape(), call.attrs.get(attr::axis));
  if (shape.size == 0 && shape.lines() > 0)
    fail("an axis of size 0 has no index to give");
  std::vector<std::int64_t> indices(shape.lines());
  withWideType(call[0].dtype(), [&]<class T>(T) {
    std::vector<T> line(shape.size);
    const auto beats = call.op == Op::Argmax ? isAbove<T> : isBelow<T>;
    for (std::int64_t at = 0; at < shape.lines(); ++at) {
      loadRun(call[0], {shape.at(at, 0), shape.inner, shape.size}, line.data());
      indices[at] = std::min_element(line.begin(), line.end(), beats) - line.begin();
    }
  });
  return tensorOf(call.result(), indices);
}

Tensor elemAny(const Call &call) {
  const bool found = llvm::any_of(valuesOf<double>(call[0]), [](double x) { return x > 0; });
  return tensorOf<std::int64_t>(call.result(), {found});
}

Tensor cumulate(const Call &call) {
  const AroundAxis shape(call[0].shape(), call.attrs.get(attr::axis));
  const bool exclusive = call.attrs.get(attr::exclusive), reverse = call.attrs.get(attr::reverse);
  const bool isSum = call.op == Op::CumSum;
  return withWideType(call[0].dtype(), [&]<class T>(T) {
    std::vector<T> values = valuesOf<T>(call[0]);
    for (std::int64_t line = 0; shape.size > 0 && line < shape.lines(); ++line) {
      T total = isSum ? 0 : 1;
      for (std::int64_t step = 0; step < shape.size; ++step) {
        T &value = values[shape.at(line, reverse ? shape.size - 1 - step : step)];
        const T before = total;
        total = isSum ? plus(total, value) : times(total, value);
        value = exclusive ? before : total;
      }
    }
    return tensorOf(call.result(), values);
  });
}

Tensors topK(const Call &call) {
  return withWideType(call[0].dtype(), [&]<class T>(T) { return topKOf<T>(call); });
}

} // namespace gradfuse::kernels
