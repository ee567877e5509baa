// RNN, GRU and LSTM, unrolled over time. The inputs of all steps go through one matrix product.
#include "Common/Recurrent.h"
#include "Onnx/Ops/Layers.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <functional>

namespace gradfuse::onnx {
namespace {

enum RecurrentInput : std::size_t {
  Sequence,
  InputWeights,
  HiddenWeights,
  Biases,
  Lengths,
  InitialHidden,
  InitialCell,
  Peepholes,
};

/// What one direction of a layer computes with.
struct RecurrentCell {
  /// The activation of that index, on a clipped input.
  Expr gate(std::size_t function, Expr x) const {
    return functions[function](limit ? clip(x, -*limit, *limit) : x);
  }
  /// The gates lie side by side on the last axis.
  Exprs gatesOf(Expr x) const { return split(x, -1, Ints(x.dim(-1) / hidden, hidden)); }

  const NodeView &node;
  std::int64_t hidden;
  llvm::ArrayRef<Activation> functions;
  std::optional<double> limit;
  /// [gates * hidden, hidden], and a bias and peepholes that may be null.
  Expr weights, bias, peepholes;
};

/// From a step's projected input and the states before it, gives the states after it.
using RecurrentStep = std::function<Exprs(Expr input, llvm::ArrayRef<Expr> states)>;

RecurrentStep rnnStep(const RecurrentCell &cell) {
  return [&cell](Expr input, llvm::ArrayRef<Expr> states) -> Exprs {
    return {cell.gate(0, input + affine(states[0], cell.weights, cell.bias))};
  };
}

/// The gates are update, reset and candidate.
RecurrentStep gruStep(const RecurrentCell &cell) {
  const auto parts = [&](Expr all) {
    return all ? split(all, 0, {2 * cell.hidden, cell.hidden}) : Exprs(2);
  };
  return [&cell, weights = parts(cell.weights), bias = parts(cell.bias),
          resetsLast = cell.node.flag("linear_before_reset")](
             Expr input, llvm::ArrayRef<Expr> states) -> Exprs {
    const Expr h = states[0];
    const Exprs inputs = split(input, 1, {2 * cell.hidden, cell.hidden});
    const Exprs gates = cell.gatesOf(cell.gate(0, inputs[0] + affine(h, weights[0], bias[0])));
    const Expr update = gates[0], reset = gates[1];
    const Expr recalled = resetsLast ? reset * affine(h, weights[1], bias[1])
                                     : affine(reset * h, weights[1], bias[1]);
    return {(1 - update) * cell.gate(1, inputs[1] + recalled) + update * h};
  };
}

/// The gates are input, output, forget and candidate; the first three have peepholes.
RecurrentStep lstmStep(const RecurrentCell &cell) {
  return [&cell, peepholes = cell.peepholes ? cell.gatesOf(cell.peepholes) : Exprs(3),
          coupled = cell.node.flag("input_forget")](Expr input,
                                                    llvm::ArrayRef<Expr> states) -> Exprs {
    const Exprs sums = cell.gatesOf(input + affine(states[0], cell.weights, cell.bias));
    const auto gate = [&](std::size_t index, Expr memory) {
      return cell.gate(0, peepholes[index] ? sums[index] + peepholes[index] * memory : sums[index]);
    };
    const Expr admit = gate(0, states[1]);
    const Expr retain = coupled ? 1 - admit : gate(2, states[1]);
    const Expr memory = retain * states[1] + admit * cell.gate(1, sums[3]);
    return {gate(1, memory) * cell.functions[2](memory), memory};
  };
}

struct RecurrentKind {
  std::int64_t gates;
  std::size_t states;
  std::vector<std::string_view> defaultFunctions;
  RecurrentStep (*makeStep)(const RecurrentCell &cell);
};

class RecurrentImporter {
public:
  RecurrentImporter(const NodeView &node, RecurrentKind kind)
      : node_(node), kind_(std::move(kind)), batchFirst_(node.flag("layout")),
        direction_(node.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1), x_(withBatchSecond(Sequence)),
        steps_(x_.dim(0)), batch_(x_.dim(1)), hidden_(node.input(HiddenWeights, 3).dim(2)) {
    if (node.integer("hidden_size", hidden_) != hidden_ || hidden_ == 0)
      fail("hidden_size must be positive and fit R, which is {}",
           toString(node.input(HiddenWeights).shape()));
    readFunctions();
  }

  /// Y, then the last value of each state.
  Bindings outputs() const {
    std::vector<Exprs> parts(1 + kind_.states);
    for (std::int64_t direction = 0; direction < directions_; ++direction) {
      const Exprs results = unroll(direction);
      for (auto [part, result] : llvm::zip(parts, results))
        part.push_back(result);
    }
    const Expr y = stack(parts[0], 1);
    Bindings bindings{batchFirst_ ? moveAxis(y, 2, 0) : y};
    for (const Exprs &state : llvm::drop_begin(parts))
      bindings.push_back(stack(state, batchFirst_ ? 1 : 0));
    return bindings;
  }

private:
  void readFunctions() {
    std::vector<std::string_view> names = node_.texts("activations");
    if (names.empty())
      for (std::int64_t direction = 0; direction < directions_; ++direction)
        llvm::append_range(names, kind_.defaultFunctions);
    if (const std::size_t needed = kind_.defaultFunctions.size() * directions_;
        names.size() < needed)
      fail("expected {} activations, found {}", needed, names.size());
    Coefficients alphas(node_, "activation_alpha"), betas(node_, "activation_beta");
    for (const std::string_view name : names)
      functions_.push_back(activationNamed(name, alphas, betas));
  }

  Expr withBatchSecond(std::size_t input) const {
    const Expr value = node_.input(input, 3);
    return batchFirst_ ? moveAxis(value, 0, 1) : value;
  }

  /// One direction's part of an input, which must have that shape. Null if it is left out.
  Expr partOf(std::size_t input, std::int64_t direction, Shape shape) const {
    if (input != InputWeights && !node_.has(input))
      return {};
    const bool isState = input == InitialHidden || input == InitialCell;
    const Expr all = isState ? withBatchSecond(input) : node_.input(input);
    shape.insert(shape.begin(), directions_);
    if (all.shape() != shape)
      fail("input {} must have the shape {}, not {}", input, toString(shape),
           toString(all.shape()));
    return squeeze(slice(all, 0, direction, direction + 1), 0);
  }

  /// For each row of the batch, whether its sequence reaches that step. Null if all do.
  Expr rowsWithin(std::int64_t step) const {
    if (!node_.has(Lengths))
      return {};
    return greater(reshape(node_.input(Lengths, 1), {batch_, 1}), step);
  }

  Exprs initialStates(std::int64_t direction) const {
    Exprs states;
    for (std::size_t state = 0; state < kind_.states; ++state) {
      const Expr given = partOf(InitialHidden + state, direction, {batch_, hidden_});
      states.push_back(given ? given : node_.builder().splat(x_.dtype(), {batch_, hidden_}, 0));
    }
    return states;
  }

  /// The hidden state at every step, then the last states.
  Exprs unroll(std::int64_t direction) const {
    const std::int64_t width = kind_.gates * hidden_, features = x_.dim(2);
    const Expr bothBiases = partOf(Biases, direction, {2 * width});
    const Exprs biases = bothBiases ? split(bothBiases, 0, {width, width}) : Exprs(2);
    const std::size_t perDirection = kind_.defaultFunctions.size();
    const RecurrentCell cell{
        node_,
        hidden_,
        llvm::ArrayRef<Activation>(functions_).slice(direction * perDirection, perDirection),
        node_.hasAttribute("clip") ? std::optional(node_.real("clip", 0)) : std::nullopt,
        partOf(HiddenWeights, direction, {width, hidden_}),
        biases[1],
        partOf(Peepholes, direction, {3 * hidden_})};
    const RecurrentStep step = kind_.makeStep(cell);
    const Exprs inputs =
        projectSteps(x_, partOf(InputWeights, direction, {width, features}), biases[0]);

    Exprs states = initialStates(direction), history(steps_);
    const bool backward = direction == 1 || direction_ == "reverse";
    for (std::int64_t count = 0; count < steps_; ++count) {
      const std::int64_t time = backward ? steps_ - 1 - count : count;
      const Exprs next = step(inputs[time], states);
      const Expr active = rowsWithin(time);
      history[time] = active ? where(active, next[0], 0) : next[0];
      for (auto [state, value] : llvm::zip(states, next))
        state = active ? where(active, value, state) : value;
    }
    states.insert(states.begin(), reshape(concat(history, 0), {steps_, batch_, hidden_}));
    return states;
  }

  const NodeView &node_;
  RecurrentKind kind_;
  bool batchFirst_;
  std::string_view direction_;
  std::int64_t directions_;
  /// [steps, batch, features].
  Expr x_;
  std::int64_t steps_, batch_, hidden_;
  std::vector<Activation> functions_;
};

Bindings importRnn(const NodeView &node) {
  return RecurrentImporter(node, {1, 1, {"Tanh"}, rnnStep}).outputs();
}

Bindings importGru(const NodeView &node) {
  return RecurrentImporter(node, {3, 1, {"Sigmoid", "Tanh"}, gruStep}).outputs();
}

Bindings importLstm(const NodeView &node) {
  return RecurrentImporter(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep}).outputs();
}

} // namespace

OpRows recurrentOps() {
  return {{"RNN", importRnn, Op::MatMul},
          {"GRU", importGru, Op::MatMul},
          {"LSTM", importLstm, Op::MatMul}};
}

} // namespace gradfuse::onnx
