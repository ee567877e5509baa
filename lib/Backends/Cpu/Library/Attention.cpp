#include "Library/Attention.h"

#include "MODEL_internal.h"

#include <algorithm>

namespace gradfuse::codegen {
namespace {

/// A block has two arrays of floats, and leaves as much again for its mask.
constexpr std::int64_t mostScores = GF_SUMS_BYTES / 12;

/// Enough rows to pay for packing the keys, and few enough for a block to stay in the cache.
std::int64_t blockRowsFor(std::int64_t keys) {
  constexpr std::int64_t cachedScores = 96 << 10, fewest = 48, most = 144;
  return std::min(std::clamp(cachedScores / keys / fewest * fewest, fewest, most),
                  mostScores / (keys + 64));
}

/// Gives the threads enough parts. Each group of the backward pass costs a copy of two gradients.
std::int64_t groupsFor(std::int64_t heads, std::int64_t blocks, bool isBackward) {
  constexpr std::int64_t enoughParts = 48;
  return isBackward ? std::min(ceilDiv(enoughParts, heads), ceilDiv(blocks, 2)) : blocks;
}

} // namespace

loops::ArrayList attendInBlocks(loops::Arrays &arrays, const loops::Attention &attention) {
  const DType dtype = attention.queries.dtype;
  const std::int64_t queries = attention.queries.shape[3];
  const std::int64_t blockRows = std::min(queries, blockRowsFor(attention.keys.shape[3]));
  if (dtype == DType::Float64 || blockRows == 0 || attention.attrs.get(attr::keepsSums))
    return {};
  loops::AttentionCall call = attentionCallOf(arrays, attention);
  call.blockRows = blockRows;
  call.groups = groupsFor(elementCount(attention.heads), ceilDiv(queries, blockRows),
                          call.backward.has_value());

  loops::ArrayList results;
  const auto addResult = [&](IntsRef shape, std::int64_t terms) {
    const std::int64_t elements = elementCount(shape);
    const loops::BufferId buffer = arrays.kernel().addBuffer(DType::Float32, terms * elements);
    results.push_back(arrays.load(buffer, {terms, elements}));
    return loops::BufferView{buffer, loops::denseView(shape)};
  };
  Shape first = attention.queries.shape;
  first.back() = call.backward ? first.back() : attention.values.shape.back();
  call.result = addResult(first, 1);
  if (call.backward) {
    call.backward->dk = addResult(attention.keys.shape, call.groups);
    call.backward->dv = addResult(attention.values.shape, call.groups);
  }
  arrays.kernel().addCall(call.result.buffer, call);
  for (loops::Array &result : results)
    result = arrays.cast(arrays.reduce(Op::Add, result, 0), dtype);
  return results;
}

} // namespace gradfuse::codegen
