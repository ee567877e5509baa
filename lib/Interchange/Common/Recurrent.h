// One direction of one recurrent layer, unrolled, by PyTorch's formulas. A sequence is
// [steps, batch, features], and a state is [batch, hidden]. Running gives all steps' states.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// affine() of each step, in one matrix product. Refuses more steps than can be unrolled.
Exprs projectSteps(Expr x, Expr weight, Expr bias);

struct RecurrentLayer {
  /// Weights are [gates, features]. A bias may be null.
  Expr inputWeight, stateWeight, inputBias{}, stateBias{};
  /// May shrink an LSTM's h.
  Expr projection{};
};

struct LstmStates {
  Exprs h, c;
};

/// The input gate is first and the output gate last. The forget gate is 1 or 2, and the candidate
/// the other.
LstmStates runLstm(const RecurrentLayer &layer, Expr x, Expr h, Expr c, std::size_t forget = 1,
                   double forgetBias = 0);

/// The reset gate is 0 or 1, and the update gate the other.
Exprs runGru(const RecurrentLayer &layer, Expr x, Expr h, std::size_t reset = 0);

Exprs runPlainRnn(const RecurrentLayer &layer, Expr x, Expr h, Op activation);

} // namespace gradfuse::importing
