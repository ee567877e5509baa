#include "Common/Recurrent.h"

namespace gradfuse::importing {
namespace {

/// What x adds to the gates, for each step.
Exprs inputsOf(const RecurrentLayer &layer, Expr x) {
  return projectSteps(x, layer.inputWeight, layer.inputBias);
}

/// What h adds to the gates.
Expr feedback(const RecurrentLayer &layer, Expr h) {
  return affine(h, layer.stateWeight, layer.stateBias);
}

Exprs gatesOf(Expr all, std::int64_t count) {
  return split(all, 1, Ints(count, all.dim(1) / count));
}

} // namespace

Exprs projectSteps(Expr x, Expr weight, Expr bias) {
  const std::int64_t steps = x.dim(0), batch = x.dim(1);
  if (steps < 1 || steps > limits::recurrentSteps)
    fail("the sequence has {} steps, and 1 to {} can be unrolled", steps, limits::recurrentSteps);
  return split(affine(reshape(x, {steps * batch, x.dim(2)}), weight, bias), 0, Ints(steps, batch));
}

LstmStates runLstm(const RecurrentLayer &layer, Expr x, Expr h, Expr c, std::size_t forget,
                   double forgetBias) {
  LstmStates states;
  for (const Expr input : inputsOf(layer, x)) {
    const Exprs gates = gatesOf(input + feedback(layer, h), 4);
    const Expr kept = sigmoid(forgetBias == 0 ? gates[forget] : gates[forget] + forgetBias);
    c = kept * c + sigmoid(gates[0]) * tanh(gates[3 - forget]);
    h = sigmoid(gates[3]) * tanh(c);
    if (layer.projection)
      h = affine(h, layer.projection, {});
    states.h.push_back(h);
    states.c.push_back(c);
  }
  return states;
}

Exprs runGru(const RecurrentLayer &layer, Expr x, Expr h, std::size_t reset) {
  Exprs states;
  for (const Expr input : inputsOf(layer, x)) {
    const Exprs fresh = gatesOf(input, 3), old = gatesOf(feedback(layer, h), 3);
    const Expr candidate = tanh(fresh[2] + sigmoid(fresh[reset] + old[reset]) * old[2]);
    h = candidate + sigmoid(fresh[1 - reset] + old[1 - reset]) * (h - candidate);
    states.push_back(h);
  }
  return states;
}

Exprs runPlainRnn(const RecurrentLayer &layer, Expr x, Expr h, Op activation) {
  Exprs states;
  for (const Expr input : inputsOf(layer, x)) {
    h = unary(activation, input + feedback(layer, h));
    states.push_back(h);
  }
  return states;
}

} // namespace gradfuse::importing
