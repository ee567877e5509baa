// Attention as one library call, which never stores all the scores.
#include "gradfuse/IR/Attention.h"
#include "Lower/Families.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::loops {
namespace {

constexpr std::size_t headAxes = 3;

/// The shape of the heads with exactly three axes, of which the first stands for any further ones.
Shape threeAxesOf(IntsRef heads) {
  const Ints padded = joined({Ints(headAxes, 1), heads});
  const IntsRef inner = IntsRef(padded).take_back(headAxes - 1);
  return joined({elementCount(IntsRef(padded).drop_back(inner.size())), inner});
}

Array matricesOf(Arrays &arrays, const Array &x, IntsRef heads, IntsRef matrix) {
  return arrays.broadcast(x, joined({heads, matrix}))
      .reshaped(joined({threeAxesOf(heads), matrix}));
}

BufferView biasOf(Arrays &arrays, const Array &bias, IntsRef heads, IntsRef scores) {
  const Shape rows = joined({IntsRef(bias.shape).drop_back(bias.rank() > 0 ? 1 : 0), scores[1]});
  const Array whole = arrays.broadcast(arrays.widened(bias), rows);
  arrays.inMemory(whole);
  return arrays.viewOfMemory(matricesOf(arrays, whole, heads, scores));
}

} // namespace

AttentionCall attentionCallOf(Arrays &arrays, const Attention &attention) {
  const Attrs &attrs = attention.attrs;
  AttentionCall call{arrays.viewOfMemory(attention.queries),
                     arrays.viewOfMemory(attention.keys),
                     arrays.viewOfMemory(attention.values),
                     {},
                     attrs.get(attr::scale),
                     attrs.get(attr::causal),
                     {}};
  if (attention.bias)
    call.bias = biasOf(arrays, *attention.bias, attention.heads,
                       {attention.queries.shape[headAxes], attention.keys.shape[headAxes]});
  if (attrs.has(attr::keepProb))
    call.dropout =
        dropoutDrawOf(arrays, attrs, attention.step.value_or(arrays.splat(DType::Int64, {}, 0)));
  if (attention.dy)
    call.backward = {arrays.viewOfMemory(*attention.dy)};
  return call;
}

ArrayList lowerAttention(Arrays &arrays, const ArrayOp &op, const Library &library) {
  const std::size_t first = positionOfQueries(op.op, op.attrs);
  const llvm::ArrayRef<Array> in = op.operands.drop_front(first);
  if (library.attend == nullptr || op.attrs.getOr(attr::keepProb, 1) == 0 ||
      llvm::any_of(in, [](const Array &x) { return x.elements() == 0; }))
    return {};

  const Shape heads = joined({IntsRef(op.result().shape).drop_back(2)});
  const auto ofHeads = [&](const Array &x) {
    return matricesOf(arrays, x, heads, IntsRef(x.shape).take_back(2));
  };
  Attention attention{ofHeads(in[0]), ofHeads(in[1]), ofHeads(in[2]), op.attrs, heads};
  if (in.size() > 3 && isFloat(in[3].dtype))
    attention.bias = in[3];
  if (!isFloat(in.back().dtype))
    attention.step = in.back();
  if (first > 0)
    attention.dy = ofHeads(op[0]);
  if (first > 1) {
    attention.y = ofHeads(op[1]);
    attention.sums = op[2];
  }
  ArrayList results = library.attend(arrays, attention);
  if (!results.empty())
    arrays.kernel().productFlops +=
        (first > 0 ? 4.0 : 2.0) * static_cast<double>(attention.queries.shape[headAxes]) *
        static_cast<double>(attention.keys.elements() + attention.values.elements());
  return results;
}

} // namespace gradfuse::loops
