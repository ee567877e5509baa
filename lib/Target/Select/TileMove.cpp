// An element's row-major index is a number in a mixed radix, and a buffer without padding stores
// its elements in the order of some permutation of the digits. Reshapes keep the index and a
// Transpose moves its digits, so two such buffers differ by one Transpose if their digits nest.
#include "Select/TileMove.h"

#include "gradfuse/Target/NodeRows.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

struct Digit {
  std::int64_t size, stride;
};
/// In the buffer's order, the slowest first.
using Digits = llvm::SmallVector<Digit, 8>;

std::optional<Digits> fractalDigits(const Type &type) {
  if (type.rank() < 2 || type.elements() == 0)
    return std::nullopt;
  const std::int64_t rows = type.dim(-2), columns = type.dim(-1);
  if (rows % blockSize != 0 || columns % blockSize != 0)
    return std::nullopt;
  Digits digits{{type.elements() / (rows * columns), rows * columns},
                {columns / blockSize, blockSize},
                {rows / blockSize, blockSize * columns},
                {blockSize, columns},
                {blockSize, 1}};
  llvm::erase_if(digits, [](const Digit &digit) { return digit.size == 1; });
  return digits;
}

/// Splits each digit at the strides that lie inside it. Fails if one does not divide it.
bool splitAt(Digits &digits, IntsRef strides) {
  for (const std::int64_t cut : strides) {
    auto *digit = llvm::find_if(
        digits, [&](const Digit &d) { return d.stride < cut && cut < d.size * d.stride; });
    if (digit == digits.end())
      continue;
    const std::int64_t top = digit->size * digit->stride;
    if (cut % digit->stride != 0 || top % cut != 0)
      return false;
    digit->size = cut / digit->stride;
    digits.insert(digit, {top / cut, cut});
  }
  return true;
}

Ints digitStrides(const Digits &digits) {
  Ints strides;
  for (const Digit &digit : digits)
    strides.push_back(digit.stride);
  return strides;
}

/// Restates digits of a Transpose's result as digits of its operand.
bool traceThroughTranspose(Digits &digits, const Graph &graph, const Node &transpose) {
  const Ints from = stridesOf(graph.type(transpose.operands[0]).shape);
  const Ints to = stridesOf(graph.type(transpose.result()).shape);
  if (!splitAt(digits, to))
    return false;
  for (Digit &digit : digits) {
    const auto axis =
        llvm::find_if(to, [&](std::int64_t s) { return s <= digit.stride; }) - to.begin();
    digit.stride = digit.stride / to[axis] * from[transpose.attrs.get(attr::perm)[axis]];
  }
  return true;
}

/// Digits that are neighbours in both buffers become one axis.
void setAxes(TileMove &move, const Digits &source, const Digits &result) {
  const Ints resultStrides = digitStrides(result);
  Ints starts;
  std::int64_t previous = 0;
  for (const Digit &digit : source) {
    const std::int64_t position = llvm::find(resultStrides, digit.stride) - resultStrides.begin();
    if (!starts.empty() && position == previous + 1) {
      move.shape.back() *= digit.size;
    } else {
      move.shape.push_back(digit.size);
      starts.push_back(position);
    }
    previous = position;
  }
  move.perm = axisRange(0, static_cast<std::int64_t>(starts.size()));
  llvm::sort(move.perm, [&](std::int64_t a, std::int64_t b) { return starts[a] < starts[b]; });
}

} // namespace

std::optional<TileMove> findTileMove(const Graph &graph, const Uses &uses, const Node &transpose,
                                     const NodeTable<bool> &taken) {
  const auto freeReshape = [&](const Node *node, ValueId link) {
    return node != nullptr && node->op == Op::Reshape && uses.hasOneUse(link) && !taken[node->id] &&
                   !isPinned(graph, *node)
               ? node
               : nullptr;
  };
  const ValueId operand = transpose.operands[0], result = transpose.result();
  const auto users = uses.users(result);
  const Node *before = freeReshape(graph.producer(operand), operand);
  const Node *after = freeReshape(users.empty() ? nullptr : &graph.node(users[0]), result);
  TileMove move{before, after, before != nullptr ? before->operands[0] : operand,
                after != nullptr ? after->result() : result};

  std::optional<Digits> from = fractalDigits(graph.type(move.source));
  std::optional<Digits> to = fractalDigits(graph.type(move.result));
  if (!from || !to || !traceThroughTranspose(*to, graph, transpose) ||
      !splitAt(*from, digitStrides(*to)) || !splitAt(*to, digitStrides(*from)))
    return std::nullopt;
  setAxes(move, *from, *to);
  return move.shape.size() <= maxRank ? std::optional(move) : std::nullopt;
}

} // namespace gradfuse::target
