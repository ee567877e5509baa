// Connectionist temporal classification. The forward recursion is unrolled over time, in the log
// domain, and its gradient follows from it.
#include "MindIR/Importers.h"
#include "MindIR/Ops/Derive.h"
#include "gradfuse/Support/Limits.h"

#include <limits>

namespace gradfuse::mindir {
namespace {

/// The log of zero, kept finite so that no gradient is NaN.
constexpr double impossible = -1e30;

Expr logOfSum(llvm::ArrayRef<Expr> logs) {
  const Expr all = stack(logs, 0);
  const Expr top = unary(Op::StopGradient, reduce(Op::ReduceMax, all, {0}, false));
  return log(reduceSum(exp(all - top), {0}, false)) + top;
}

Expr shiftedRight(Expr rows, std::int64_t count, double filler) {
  return slice(pad(rows, {0, count, 0, 0}, filler), 1, 0, rows.dim(1));
}

struct Transcripts {
  /// [batch, longest]; the others are [batch, 1]. All are int64.
  Expr labels, lengths, steps;
  std::int64_t blank;
};

/// The loss of each sequence, from log probabilities of [steps, batch, classes]. It is `otherwise`
/// for a sequence that is too short for its labels.
Expr ctcLoss(Expr logs, const Transcripts &given, double otherwise) {
  if (logs.dim(0) > limits::recurrentSteps)
    fail("the sequence has {} steps, and {} can be unrolled", logs.dim(0), limits::recurrentSteps);
  const std::int64_t batch = logs.dim(1), longest = given.labels.dim(1);
  const Expr labels =
      where(less(iota(logs.builder(), longest), given.lengths), given.labels, given.blank);
  // The states are the labels, with a blank before, between and after them.
  const Expr pairs =
      reshape(stack({fullLike(labels, given.blank), labels}, 2), {batch, 2 * longest});
  const Expr states = pad(pairs, {0, 0, 0, 1}, given.blank);
  const Expr maySkip = notEqual(states, shiftedRight(states, 2, given.blank));
  const Expr emitted = gatherElements(maximum(logs, impossible),
                                      broadcastTo(states, {logs.dim(0), batch, states.dim(1)}), 2);

  Expr reached =
      pad(logs.builder().splat(logs.dtype(), {batch, 1}, 0), {0, 0, 0, 2 * longest}, impossible);
  double step = 0;
  for (const Expr now : unstack(emitted, 0)) {
    const Expr skipped = where(maySkip, shiftedRight(reached, 2, impossible), impossible);
    const Expr next = logOfSum({reached, shiftedRight(reached, 1, impossible), skipped}) + now;
    reached = where(greater(given.steps, step++), next, reached);
  }
  const Expr last = given.lengths * 2;
  const Expr total = logOfSum({gatherElements(reached, last, 1),
                               gatherElements(shiftedRight(reached, 1, impossible), last, 1)});
  return squeeze(where(less(total, impossible / 2), otherwise, -total), 1);
}

Expr columnOf(const Call &call, std::size_t index) {
  const Expr list = call.argument(index).as(CompoundKind::Tuple)
                        ? indexList(call.builder(), call.setting(index, "lengths").integers())
                        : call.tensor(index, DType::Int64);
  return unsqueeze(flattenFrom(list, 0), 1);
}

/// (log probabilities, padded labels, steps, lengths).
Value importCtcLossV2(const Call &call) {
  const Expr logs = widenHalf(call.tensorOfRank(0, 3, 3));
  const Transcripts transcripts{cast(call.tensorOfRank(1, 2, 2), DType::Int64), columnOf(call, 3),
                                columnOf(call, 2),
                                wrapIndex(call.attribute("blank").integer(0), logs.dim(2))};
  const bool zeroes = call.attribute("zero_infinity").flag();
  return Value::tuple(
      {ctcLoss(logs, transcripts, zeroes ? 0 : std::numeric_limits<double>::infinity()), Value()});
}

/// (logits, the places of the labels, the labels, steps), and the blank is the last class. It gives
/// the gradient too.
Value importCtcLoss(const Call &call) {
  if (call.attribute("preprocess_collapse_repeated").flag() ||
      !call.attribute("ctc_merge_repeated").flag(true))
    fail("it treats repeated labels in a way that is not supported; use the defaults");
  const Expr logits = widenHalf(call.tensorOfRank(0, 3, 3));
  const Expr places = call.tensorOfRank(1, 2, 2),
             values = cast(call.tensorOfRank(2, 1, 1), DType::Int64);
  // No more labels than steps can be matched, so the others may share one place.
  const std::int64_t longest = std::min(values.dim(0), logits.dim(0) + 1);
  const Exprs indices = split(places, 1, {1, 1});
  const Expr kept = concat({indices[0], minimum(indices[1], longest - 1)}, 1);
  const auto padded = [&](Expr entries) {
    const Expr zeros = call.builder().splat(DType::Int64, {logits.dim(1), longest}, 0);
    return call.builder().create(Op::TensorScatterUpdate, {zeros, kept, entries});
  };
  const Expr labels = padded(values), lengths = reduceSum(padded(fullLike(values, 1)), {1}, true);
  const Expr steps = columnOf(call, 3);
  const bool ignores = call.attribute("ignore_longer_outputs_than_inputs").flag();
  const auto loss = [&](Block &block, llvm::ArrayRef<Expr> variables) {
    return ctcLoss(
        logSoftmax(variables[0], 2),
        {block.tensorOf(labels), block.tensorOf(lengths), block.tensorOf(steps), logits.dim(2) - 1},
        ignores ? 0 : std::numeric_limits<double>::infinity());
  };
  const Expr losses = loss(call.block(), {logits});
  const Expr gradient = derive(call.block(), {logits}, {fullLike(losses, 1)}, loss).front();
  return Value::tuple({losses, cast(gradient, call.tensor(0).dtype())});
}

} // namespace

OpRows ctcOps() {
  return {
      {"CTCLossV2", importCtcLossV2, Op::GatherD},
      {"CTCLoss", importCtcLoss, Op::GatherD},
  };
}

} // namespace gradfuse::mindir
