// The fused recurrent ops, each of which is one direction of one layer. nn.LSTM and nn.GRU export
// as a different one for each device. Sequences are [steps, batch, features].
#include "MindIR/Importers.h"

#include "gradfuse/Support/Limits.h"

namespace gradfuse::mindir {
namespace {

/// x times a weight of [gates, features], plus a bias that may be null.
Expr affine(Expr x, Expr weight, Expr bias) {
  const Expr product = matMul(x, weight, false, true);
  return bias ? product + bias : product;
}

struct Layer {
  /// What x adds to the gates, for each step.
  Exprs inputsOf(Expr x) const {
    const std::int64_t steps = x.dim(0), batch = x.dim(1);
    if (steps < 1 || steps > limits::recurrentSteps)
      fail("the sequence has {} steps, and 1 to {} can be unrolled", steps, limits::recurrentSteps);
    return split(affine(reshape(x, {steps * batch, x.dim(2)}), inputWeight, inputBias), 0,
                 Ints(steps, batch));
  }

  /// What h adds to the gates.
  Expr feedback(Expr h) const { return affine(h, stateWeight, stateBias); }

  Exprs gatesOf(Expr all, std::int64_t count) const {
    return split(all, 1, Ints(count, stateWeight.dim(1)));
  }

  /// Input `index` as [batch, hidden]; zeros if it is None.
  Expr initialState(const Call &call, std::size_t index, Expr x) const {
    const Shape shape{x.dim(1), stateWeight.dim(1)};
    return call.has(index) ? reshape(call.tensor(index, x.dtype()), shape)
                           : call.builder().splat(x.dtype(), shape, 0);
  }

  Expr inputWeight, stateWeight, inputBias, stateBias;
};

/// The weights for CPUs and GPUs are one vector: those of the input, those of the state, and then
/// none, one or two biases.
Layer unpackLayer(const Call &call, Expr x, Expr packed, std::int64_t gates) {
  if (call.attribute("num_layers").integer(1) != 1 || call.attribute("bidirectional").flag() ||
      call.attribute("proj_size").integer(0) != 0)
    fail("it stacks layers, runs both ways or projects; use nn.LSTM or nn.GRU");
  const std::int64_t hidden = requireSize("hidden_size", call.attribute("hidden_size").integer());
  const std::int64_t width = gates * hidden;
  Ints sizes{elementCount({width, x.dim(2)}), elementCount({width, hidden})};
  const std::int64_t biases = (packed.type().elements() - sizes[0] - sizes[1]) / width;
  sizes.append(std::clamp<std::int64_t>(biases, 0, 2), width);
  Exprs parts = split(flattenFrom(packed, 0), 0, sizes);
  parts.resize(4);
  return {reshape(parts[0], {width, x.dim(2)}), reshape(parts[1], {width, hidden}), parts[2],
          parts[3]};
}

/// Ascend's ops have attributes for variants that nn.LSTM and nn.GRU never ask for.
void requirePlainLayer(const Call &call, std::size_t lengthsAt) {
  call.attribute("direction").choice({"unidirectional"}, "");
  call.attribute("activation").choice({"tanh"}, "");
  if (call.has(lengthsAt) || call.attribute("use_peephole").flag() ||
      call.attribute("keep_prob").real(1) != 1 || call.attribute("cell_clip").real(-1) > 0 ||
      !call.attribute("time_major").flag(true) || !call.attribute("reset_after").flag(true))
    fail("it has settings that are not supported; use nn.LSTM or nn.GRU");
}

struct LstmStates {
  Exprs h, c;
};

/// The input gate is first and the output gate last. The forget gate is 1 or 2, and the candidate
/// the other.
LstmStates runLstm(const Layer &layer, Expr x, Expr h, Expr c, std::size_t forget,
                   double forgetBias) {
  LstmStates states;
  for (const Expr input : layer.inputsOf(x)) {
    const Exprs gates = layer.gatesOf(input + layer.feedback(h), 4);
    const Expr kept = sigmoid(forgetBias == 0 ? gates[forget] : gates[forget] + forgetBias);
    c = kept * c + sigmoid(gates[0]) * tanh(gates[3 - forget]);
    h = sigmoid(gates[3]) * tanh(c);
    states.h.push_back(h);
    states.c.push_back(c);
  }
  return states;
}

/// (x, h, c, weights).
Value importLstm(const Call &call) {
  const Expr x = call.tensorOfRank(0, 3, 3);
  const Layer layer = unpackLayer(call, x, call.tensor(3), 4);
  const LstmStates states =
      runLstm(layer, x, layer.initialState(call, 1, x), layer.initialState(call, 2, x), 1, 0);
  return Value::tuple({stack(states.h, 0), unsqueeze(states.h.back(), 0),
                       unsqueeze(states.c.back(), 0), Value(), Value()});
}

/// (x, weight [features + hidden, gates], bias, lengths, h, c). It gives the states of all steps.
Value importDynamicRnn(const Call &call) {
  requirePlainLayer(call, 3);
  const Expr x = widenHalf(call.tensorOfRank(0, 3, 3));
  const Expr weight = transpose(call.tensor(1, x.dtype()), {1, 0});
  const Exprs weights = split(weight, 1, {x.dim(2), weight.dim(1) - x.dim(2)});
  const Layer layer{weights[0], weights[1], call.tensor(2, x.dtype()), {}};
  const LstmStates states =
      runLstm(layer, x, layer.initialState(call, 4, x), layer.initialState(call, 5, x), 2,
              call.attribute("forget_bias").real(0));
  const DType dtype = call.resultDType(call.tensor(2).dtype());
  const Expr y = cast(stack(states.h, 0), dtype);
  std::vector<Value> results{y, cast(y, call.tensor(0).dtype()), cast(stack(states.c, 0), dtype)};
  results.resize(8);
  return Value::tuple(std::move(results));
}

/// The reset gate is 0 or 1, and the update gate the other.
Exprs runGru(const Layer &layer, Expr x, Expr h, std::size_t reset) {
  Exprs states;
  for (const Expr input : layer.inputsOf(x)) {
    const Exprs fresh = layer.gatesOf(input, 3), old = layer.gatesOf(layer.feedback(h), 3);
    const Expr candidate = tanh(fresh[2] + sigmoid(fresh[reset] + old[reset]) * old[2]);
    h = candidate + sigmoid(fresh[1 - reset] + old[1 - reset]) * (h - candidate);
    states.push_back(h);
  }
  return states;
}

/// (x, h, weights).
Value importCudnnGru(const Call &call) {
  const Expr x = call.tensorOfRank(0, 3, 3);
  const Layer layer = unpackLayer(call, x, call.tensor(2), 3);
  const Exprs states = runGru(layer, x, layer.initialState(call, 1, x), 0);
  return Value::tuple({stack(states, 0), unsqueeze(states.back(), 0), Value(), Value()});
}

/// (x, two weights [features, gates], two biases, lengths, h).
Value importDynamicGru(const Call &call) {
  requirePlainLayer(call, 5);
  const Expr x = widenHalf(call.tensorOfRank(0, 3, 3));
  const Layer layer{transpose(call.tensor(1, x.dtype()), {1, 0}),
                    transpose(call.tensor(2, x.dtype()), {1, 0}), call.optionalTensor(3, x.dtype()),
                    call.optionalTensor(4, x.dtype())};
  const bool resetsFirst = call.attribute("gate_order").choice({"rzh", "zrh"}, "rzh") == "rzh";
  const Exprs states = runGru(layer, x, layer.initialState(call, 6, x), resetsFirst ? 0 : 1);
  std::vector<Value> results(2, cast(stack(states, 0), call.resultDType(x.dtype())));
  results.resize(6);
  return Value::tuple(std::move(results));
}

} // namespace

OpRows recurrentOps() {
  return {
      {"LSTM", importLstm, Op::MatMul},
      {"DynamicRNN", importDynamicRnn, Op::MatMul},
      {"CudnnGRU", importCudnnGru, Op::MatMul},
      {"DynamicGRUV2", importDynamicGru, Op::MatMul},
  };
}

} // namespace gradfuse::mindir
