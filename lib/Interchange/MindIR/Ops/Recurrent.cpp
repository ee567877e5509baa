// The fused recurrent ops, each of which is one direction of one layer. nn.LSTM and nn.GRU export
// as a different one for each device. Sequences are [steps, batch, features].
#include "Common/Recurrent.h"
#include "MindIR/Importers.h"

namespace gradfuse::mindir {
namespace {

/// Input `index` as [batch, hidden]; zeros if it is None.
Expr initialState(const RecurrentLayer &layer, const Call &call, std::size_t index, Expr x) {
  const Shape shape{x.dim(1), layer.stateWeight.dim(1)};
  return call.has(index) ? reshape(call.tensor(index, x.dtype()), shape)
                         : call.builder().splat(x.dtype(), shape, 0);
}

/// The weights for CPUs and GPUs are one vector: those of the input, those of the state, and then
/// none, one or two biases.
RecurrentLayer unpackLayer(const Call &call, Expr x, Expr packed, std::int64_t gates) {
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

/// (x, h, c, weights).
Value importLstm(const Call &call) {
  const Expr x = call.tensorOfRank(0, 3, 3);
  const RecurrentLayer layer = unpackLayer(call, x, call.tensor(3), 4);
  const LstmStates states =
      runLstm(layer, x, initialState(layer, call, 1, x), initialState(layer, call, 2, x), 1, 0);
  return Value::tuple({stack(states.h, 0), unsqueeze(states.h.back(), 0),
                       unsqueeze(states.c.back(), 0), Value(), Value()});
}

/// (x, weight [features + hidden, gates], bias, lengths, h, c). It gives the states of all steps.
Value importDynamicRnn(const Call &call) {
  requirePlainLayer(call, 3);
  const Expr x = widenHalf(call.tensorOfRank(0, 3, 3));
  const Expr weight = transpose(call.tensor(1, x.dtype()), {1, 0});
  const Exprs weights = split(weight, 1, {x.dim(2), weight.dim(1) - x.dim(2)});
  const RecurrentLayer layer{weights[0], weights[1], call.tensor(2, x.dtype()), {}};
  const LstmStates states =
      runLstm(layer, x, initialState(layer, call, 4, x), initialState(layer, call, 5, x), 2,
              call.attribute("forget_bias").real(0));
  const DType dtype = call.resultDType(call.tensor(2).dtype());
  const Expr y = cast(stack(states.h, 0), dtype);
  std::vector<Value> results{y, cast(y, call.tensor(0).dtype()), cast(stack(states.c, 0), dtype)};
  results.resize(8);
  return Value::tuple(std::move(results));
}

/// (x, h, weights).
Value importCudnnGru(const Call &call) {
  const Expr x = call.tensorOfRank(0, 3, 3);
  const RecurrentLayer layer = unpackLayer(call, x, call.tensor(2), 3);
  const Exprs states = runGru(layer, x, initialState(layer, call, 1, x), 0);
  return Value::tuple({stack(states, 0), unsqueeze(states.back(), 0), Value(), Value()});
}

/// (x, two weights [features, gates], two biases, lengths, h).
Value importDynamicGru(const Call &call) {
  requirePlainLayer(call, 5);
  const Expr x = widenHalf(call.tensorOfRank(0, 3, 3));
  const RecurrentLayer layer{transpose(call.tensor(1, x.dtype()), {1, 0}),
                             transpose(call.tensor(2, x.dtype()), {1, 0}),
                             call.optionalTensor(3, x.dtype()), call.optionalTensor(4, x.dtype())};
  const bool resetsFirst = call.attribute("gate_order").choice({"rzh", "zrh"}, "rzh") == "rzh";
  const Exprs states = runGru(layer, x, initialState(layer, call, 6, x), resetsFirst ? 0 : 1);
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
