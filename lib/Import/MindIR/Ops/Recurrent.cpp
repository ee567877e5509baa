// The one recurrent op that an export for a CPU or GPU holds. MindSpore unrolls the other layers.
#include "MindIR/OpTable.h"

namespace gradfuse::mindir {
namespace {

/// A step takes a few dozen nodes.
constexpr std::int64_t maxLstmSteps = 1 << 15;

/// (x [steps, batch, features], h, c, weights): one direction of one layer. The weights are those
/// of the input, those of the state, and then none, one or two biases, all flattened. The gates are
/// input, forget, candidate and output.
Value importLstm(const Call &call) {
  if (call.attribute("num_layers").integer(1) != 1 || call.attribute("bidirectional").flag() ||
      call.attribute("proj_size").integer(0) != 0)
    fail("it stacks layers, runs both ways or projects; use nn.LSTM, without proj_size");
  const Expr x = call.tensorOfRank(0, 3, 3), weights = flattenFrom(call.tensor(3), 0);
  const std::int64_t steps = x.dim(0), batch = x.dim(1), features = x.dim(2);
  if (steps < 1 || steps > maxLstmSteps)
    fail("the sequence has {} steps, and 1 to {} can be unrolled", steps, maxLstmSteps);
  const std::int64_t hidden = requireSize("hidden_size", call.attribute("hidden_size").integer());
  const std::int64_t width = 4 * hidden;
  Ints sizes{elementCount({width, features}), elementCount({width, hidden})};
  sizes.push_back(weights.dim(0) - sizes[0] - sizes[1]);
  const Exprs parts = split(weights, 0, sizes);

  Expr inputs = matMul(reshape(x, {steps * batch, features}), reshape(parts[0], {width, features}),
                       false, true);
  if (sizes[2] > 0)
    inputs = inputs + reduceSum(reshape(parts[2], {sizes[2] / width, width}), {0}, false);
  const Expr recurrent = reshape(parts[1], {width, hidden});
  Expr h = reshape(call.tensor(1), {batch, hidden}), c = reshape(call.tensor(2), {batch, hidden});
  Exprs history;
  for (const Expr input : split(inputs, 0, Ints(steps, batch))) {
    const Exprs gates = chunks(input + matMul(h, recurrent, false, true), 1, hidden);
    c = sigmoid(gates[1]) * c + sigmoid(gates[0]) * tanh(gates[2]);
    h = sigmoid(gates[3]) * tanh(c);
    history.push_back(h);
  }
  return Value::tuple({stack(history, 0), unsqueeze(h, 0), unsqueeze(c, 0), Value(), Value()});
}

} // namespace

OpRows recurrentOps() { return {{"LSTM", importLstm, Op::MatMul}}; }

} // namespace gradfuse::mindir
