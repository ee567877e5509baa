#include "Library/Library.h"

#include "Facts.h"

#include <llvm/ADT/STLExtras.h>

#include <array>

namespace gradfuse::cuda {
namespace {

using loops::Array, loops::Arrays, loops::Attention, loops::AttentionCall, loops::BufferView;

/// Has the heads stored afresh if they do not lie as the kernels need them.
void align(Arrays &arrays, const Array &heads) {
  if (!suitsAttention(arrays.viewOfMemory(heads).view))
    arrays.inMemory(heads);
}

BufferView addResult(Arrays &arrays, const Array &like, loops::ArrayList &results) {
  const loops::BufferId buffer = arrays.kernel().addBuffer(like.dtype, like.elements());
  results.push_back(arrays.load(buffer, like.shape));
  return {buffer, loops::denseView(like.shape)};
}

std::int64_t allQueriesOf(const Attention &attention) {
  return attention.queries.elements() / attention.queries.shape.back();
}

/// Returns y and the sums.
loops::ArrayList attendForward(Arrays &arrays, const Attention &attention) {
  AttentionCall call = attentionCallOf(arrays, attention);
  call.backward.reset();
  Array y = attention.queries;
  y.shape.back() = attention.values.shape.back();
  loops::ArrayList results;
  call.result = addResult(arrays, y, results);
  call.sums = addResult(arrays, {.shape = {2, allQueriesOf(attention)}}, results).buffer;
  arrays.kernel().addCall(call.result.buffer, call);
  return results;
}

loops::ArrayList attendBackward(Arrays &arrays, const Attention &attention) {
  const loops::ArrayList forward = attention.y ? loops::ArrayList{*attention.y, *attention.sums}
                                               : attendForward(arrays, attention);
  align(arrays, forward[0]);
  AttentionCall call = attentionCallOf(arrays, attention);
  call.backward->y = arrays.viewOfMemory(forward[0]);
  call.sums = arrays.inMemory(forward[1]);
  call.workspace = arrays.kernel().addBuffer(DType::Float32, 2 * allQueriesOf(attention));
  loops::ArrayList results;
  call.result = addResult(arrays, attention.queries, results);
  call.backward->dk = addResult(arrays, attention.keys, results);
  call.backward->dv = addResult(arrays, attention.values, results);
  arrays.kernel().addCall(call.result.buffer, call);
  return results;
}

} // namespace

bool takesAttention(DType dtype, std::int64_t keyWidth, std::int64_t valueWidth, double scale) {
  // A thread's registers hold no wider heads.
  constexpr std::int64_t widest = 128;
  const auto fits = [](std::int64_t width) {
    return width % alignedElements == 0 && width <= widest;
  };
  return isHalf(dtype) && fits(keyWidth) && fits(valueWidth) && static_cast<float>(scale) > 0;
}

bool suitsAttention(const StridedView &heads) {
  for (std::size_t axis = 0; axis + 1 < heads.shape.size(); ++axis)
    if (heads.shape[axis] > 1 && heads.strides[axis] % alignedElements != 0)
      return false;
  return heads.strides.back() == 1 && heads.offset % alignedElements == 0;
}

StridedView asBatchOfHeads(const StridedView &heads) {
  StridedView view{loops::joined({IntsRef(heads.shape).drop_front()}),
                   loops::joined({IntsRef(heads.strides).drop_front()})};
  // cuDNN wants a positive stride also where there is nowhere to go.
  for (std::size_t axis = 0; axis < 2; ++axis)
    if (view.shape[axis] == 1)
      view.strides[axis] = view.shape[2] * view.strides[2];
  return view;
}

bool suitsCudnn(const AttentionCall &call) {
  // For fewer queries, cuDNN's second of planning is not worth its gain.
  constexpr std::int64_t fewestQueries = 512;
  const Shape &queries = call.queries.view.shape;
  const auto isPlain = [&](const BufferView *heads) {
    return heads->view.shape == queries && llvm::all_of(asBatchOfHeads(heads->view).strides,
                                                        [](auto stride) { return stride > 0; });
  };
  return !call.backward && !call.bias && !call.dropout && queries[0] == 1 &&
         queries[3] >= fewestQueries && queries[3] % 64 == 0 &&
         llvm::all_of(std::array{&call.queries, &call.keys, &call.values, &call.result}, isPlain);
}

loops::ArrayList attend(Arrays &arrays, const Attention &attention) {
  if (!takesAttention(attention.queries.dtype, attention.keys.shape.back(),
                      attention.values.shape.back(), attention.attrs.get(attr::scale)))
    return {};
  for (const Array &heads : {attention.queries, attention.keys, attention.values,
                             attention.dy.value_or(attention.queries)})
    align(arrays, heads);
  if (attention.dy)
    return attendBackward(arrays, attention);
  loops::ArrayList results = attendForward(arrays, attention);
  results.resize(attention.attrs.get(attr::keepsSums) ? 2 : 1);
  return results;
}

} // namespace gradfuse::cuda
