// nn.LSTM, nn.GRU and nn.RNN, and their cells.
#include "Torch/Importers.h"

#include "Common/Layers.h"
#include "Common/Recurrent.h"
#include "Common/Slicing.h"

namespace gradfuse::torch {
namespace {

/// The h of each step, and for an LSTM the c.
LstmStates runLayer(const Call &call, const RecurrentLayer &layer, Expr x,
                    llvm::ArrayRef<Expr> state) {
  if (state.size() != (call.op().starts_with("lstm") ? 2 : 1))
    fail("it has {} initial states", state.size());
  if (state.size() == 2)
    return runLstm(layer, x, state[0], state[1]);
  return {call.op().starts_with("gru") ? runGru(layer, x, state[0])
                                       : runPlainRnn(layer, x, state[0], call.mainOp()),
          {}};
}

Exprs inResultType(const Call &call, Key key) {
  Exprs tensors = call.tensors(key);
  for (Expr &tensor : tensors)
    tensor = cast(tensor, call.result().dtype);
  return tensors;
}

Results importCell(const Call &call) {
  const RecurrentLayer layer{call.inResultType(2), call.inResultType(3), call.inResultType("b_ih"),
                             call.inResultType("b_hh")};
  const LstmStates states =
      runLayer(call, layer, unsqueeze(call.inResultType(0), 0), inResultType(call, "hx"));
  return {states.h[0], states.c.empty() ? Expr() : states.c[0]};
}

/// The weights of each direction of each layer follow each other.
std::vector<RecurrentLayer> layersOf(const Call &call, std::size_t count) {
  const Exprs weights = inResultType(call, "params");
  const std::size_t each = weights.size() / count, unprojected = call.flag("has_biases") ? 4 : 2;
  if (weights.size() % count != 0 || each < unprojected || each > unprojected + 1)
    fail("its {} weights do not fit its layers", weights.size());
  std::vector<RecurrentLayer> layers;
  for (llvm::ArrayRef<Expr> rest = weights; !rest.empty(); rest = rest.drop_front(each))
    layers.push_back({rest[0], rest[1], unprojected == 4 ? rest[2] : Expr(),
                      unprojected == 4 ? rest[3] : Expr(),
                      each > unprojected ? rest[unprojected] : Expr()});
  return layers;
}

Results importStack(const Call &call) {
  if (call.has("batch_sizes"))
    fail("packed sequences are not supported; pad them instead");
  const std::int64_t depth = requireSize("num_layers", call.integer("num_layers")),
                     directions = call.flag("bidirectional") ? 2 : 1;
  const std::vector<RecurrentLayer> layers = layersOf(call, depth * directions);
  const double keep = 1 - call.real("dropout");
  const bool drops = call.flag("train"), isBatchFirst = call.flag("batch_first");
  Expr x = isBatchFirst ? moveAxis(call.inResultType(0), 1, 0) : call.inResultType(0);
  Exprs lastH, lastC;
  for (std::int64_t level = 0; level < depth; ++level) {
    if (level > 0 && drops && keep < 1)
      x = dropOut(x, keep)[0];
    Exprs outputs;
    for (std::int64_t direction = 0; direction < directions; ++direction) {
      const std::int64_t index = level * directions + direction;
      Exprs initial = inResultType(call, "hx");
      for (Expr &state : initial)
        state = squeeze(slice(state, 0, index, index + 1), 0);
      LstmStates states = runLayer(call, layers[index], direction == 0 ? x : flip(x, 0), initial);
      lastH.push_back(states.h.back());
      if (!states.c.empty())
        lastC.push_back(states.c.back());
      if (direction == 1)
        std::reverse(states.h.begin(), states.h.end());
      outputs.push_back(stack(states.h, 0));
    }
    x = concat(outputs, 2);
  }
  return {isBatchFirst ? moveAxis(x, 0, 1) : x, stack(lastH, 0),
          lastC.empty() ? Expr() : stack(lastC, 0)};
}

} // namespace

OpRows recurrentOps() {
  return {
      {"lstm gru", importStack, Op::MatMul},   {"rnn_tanh", importStack, Op::Tanh},
      {"rnn_relu", importStack, Op::ReLU},     {"lstm_cell gru_cell", importCell, Op::MatMul},
      {"rnn_tanh_cell", importCell, Op::Tanh}, {"rnn_relu_cell", importCell, Op::ReLU},
  };
}

} // namespace gradfuse::torch
