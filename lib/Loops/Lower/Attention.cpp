// Attention as one library call, which never stores all the scores.
#include "Lower/Families.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::loops {
namespace {

constexpr std::size_t headAxes = 3;

/// The shape of the heads with exactly three axes, of which the first stands for any further ones.
Shape threeAxesOf(IntsRef heads) {
  const Ints padded = joined({Ints(headAxes, 1), heads});
  const IntsRef inner = IntsRef(padded).take_back(headAxes - 1);
  return joined({elementCount(IntsRef(padded).drop_back(inner.size())), inner});
}

BufferView matricesOf(Arrays &arrays, const Array &x, IntsRef heads, IntsRef matrix) {
  return arrays.viewOfMemory(
      arrays.broadcast(x, joined({heads, matrix})).reshaped(joined({threeAxesOf(heads), matrix})));
}

BufferView biasOf(Arrays &arrays, const Array &bias, IntsRef heads, IntsRef scores) {
  const Shape rows = joined({IntsRef(bias.shape).drop_back(bias.rank() > 0 ? 1 : 0), scores[1]});
  const Array whole = arrays.broadcast(arrays.widened(bias), rows);
  arrays.inMemory(whole);
  return matricesOf(arrays, whole, heads, scores);
}

/// Enough rows to pay for packing the keys, and few enough for a block to stay in the cache.
std::int64_t blockRowsFor(std::int64_t keys, std::int64_t mostScores) {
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

ArrayList lowerAttention(Arrays &arrays, const ArrayOp &attention, const Library &library) {
  const bool isBackward = attention.op == Op::AttentionGrad;
  llvm::ArrayRef<Array> in = attention.operands.drop_front(isBackward ? 1 : 0);
  const Attrs &attrs = attention.attrs;
  const auto matrixOf = [](const Array &x) { return IntsRef(x.shape).take_back(2); };
  const IntsRef heads = IntsRef(attention.result().shape).drop_back(2);
  const std::int64_t queries = matrixOf(in[0])[0], keys = matrixOf(in[1])[0];
  if (in[0].dtype == DType::Float64 || attrs.getOr(attr::keepProb, 1) == 0 ||
      llvm::any_of(in, [](const Array &x) { return x.elements() == 0; }) ||
      blockRowsFor(keys, library.mostScoresOfBlock) == 0)
    return {};

  const auto place = [&](const Array &x) { return matricesOf(arrays, x, heads, matrixOf(x)); };
  AttentionCall call{place(in[0]),
                     place(in[1]),
                     place(in[2]),
                     {},
                     attrs.get(attr::scale),
                     attrs.get(attr::causal),
                     {}};
  if (in.size() > 3 && isFloat(in[3].dtype))
    call.bias = biasOf(arrays, in[3], heads, {queries, keys});
  if (attrs.has(attr::keepProb))
    call.dropout = dropoutDrawOf(
        arrays, attrs, isFloat(in.back().dtype) ? arrays.splat(DType::Int64, {}, 0) : in.back());
  call.blockRows = std::min(queries, blockRowsFor(keys, library.mostScoresOfBlock));
  call.groups = groupsFor(elementCount(heads), ceilDiv(queries, call.blockRows), isBackward);

  LoweredKernel &kernel = arrays.kernel();
  const std::int64_t widths = matrixOf(in[1])[1] + matrixOf(in[2])[1];
  kernel.productFlops += (isBackward ? 4.0 : 2.0) * static_cast<double>(elementCount(heads)) *
                         static_cast<double>(queries * keys * widths);
  llvm::SmallVector<BufferId> targets;
  for (const Type &result : attention.results)
    targets.push_back(
        kernel.addBuffer(DType::Float32, result.elements() * (targets.empty() ? 1 : call.groups)));
  if (isBackward)
    call.backward = {place(attention[0]), targets[1], targets[2]};
  const JobId job = kernel.addCall(targets.front(), call);

  ArrayList results;
  for (const auto [target, type] : llvm::zip(targets, attention.results)) {
    if (target != targets.front())
      kernel.buffers[target].writers.push_back(job);
    const Array terms =
        arrays.load(target, {kernel.buffers[target].elements / type.elements(), type.elements()});
    results.push_back(arrays.cast(arrays.reduce(Op::Add, terms, 0), type.dtype));
  }
  return results;
}

} // namespace gradfuse::loops
