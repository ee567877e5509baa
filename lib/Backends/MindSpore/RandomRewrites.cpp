// Dropout masks from integer operators. MindSpore's own generators draw other numbers.
#include "Library.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Philox.h"

namespace gradfuse::target::mindspore {

Exprs maskByArithmetic(Rewriter &rewriter, const Node &node) {
  Builder &build = rewriter.builder();
  const Shape &shape = node.attrs.get(attr::shape);
  const std::int64_t count = elementCount(shape), counters = ceilDiv(count, 4);
  const auto pair = [&](std::int64_t first, std::int64_t second) {
    return build.constant(Literal::ofIntegers(DType::Int64, {2}, {first, second}));
  };
  const auto column = [&](Expr x) { return broadcastTo(reshape(x, {1, 1}), {counters, 1}); };
  const auto low = [](Expr x) { return binary(Op::BitwiseAnd, x, UINT32_MAX); };
  const auto high = [](Expr x) { return binary(Op::RightShift, x, 32); };

  const Expr position = build.create(Op::CumSum, {column(build.scalar(DType::Int64, 1))},
                                     {{attr::axis, 0}, {attr::exclusive, true}});
  const Expr stream =
      column(build.scalar(DType::Int64, philox::lowWord(node.attrs.get(attr::stream))));
  // A row holds words 0 and 2 of a counter, or 1 and 3. Only a factor needs its upper half clear.
  Expr even = low(concat({position, column(rewriter[node.operands[0]])}, 1));
  Expr odd = concat({high(position), stream}, 1);
  const Expr multipliers = pair(philox::multipliers[0], philox::multipliers[1]), swap = pair(1, 0);
  for (int round = 0; round < philox::rounds; ++round) {
    const auto [key0, key1] = philox::roundKey(node.attrs.get(attr::seed), round);
    const Expr products = gather(even * multipliers, swap, 1);
    const Expr mixed = binary(Op::BitwiseXor, high(products), odd);
    even = low(binary(Op::BitwiseXor, mixed, pair(key0, key1)));
    odd = products;
  }
  even = unsqueeze(even, 2);
  const Expr words = reshape(concat({even, unsqueeze(low(odd), 2)}, 2), {4 * counters});
  const double threshold = philox::keepThreshold(node.attrs.get(attr::keepProb));
  return {reshape(slice(less(words, threshold), 0, 0, count), shape)};
}

} // namespace gradfuse::target::mindspore
