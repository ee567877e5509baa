// The primitives that ONNX lacks, or means otherwise, in terms of the ops of Spellings.h.
//
// A formula is applied once. So it may use an op that has a formula itself, but only in the way in
// which ONNX means it: an integer Div whose divisor cannot be zero, say.
#pragma once

#include "gradfuse/IR/Math.h"

namespace gradfuse::onnx::exporting {

/// A node, with its operands in a graph of their own.
struct FormulaCall {
  Builder &build;
  Op op;
  const Attrs &attrs;
  Exprs in;
  Types results;
};

// Each gives nothing for a node that is not of its family, or that ONNX has as it is. A result may
// have a wider dtype than the node's.
Exprs arithmeticFormula(const FormulaCall &call);
Exprs reductionFormula(const FormulaCall &call);
Exprs movementFormula(const FormulaCall &call);
Exprs convolutionFormula(const FormulaCall &call);
Exprs poolFormula(const FormulaCall &call);
Exprs randomFormula(const FormulaCall &call);

} // namespace gradfuse::onnx::exporting
