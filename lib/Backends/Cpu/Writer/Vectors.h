// The C for one vector. Only float32, the 16-bit floats and bool have vectors.
#pragma once

#include "gradfuse/Backends/Source/Formulas.h"

namespace gradfuse::codegen {

/// As scalarFormula(), with the helpers of MODEL_vectors.h.
std::string vectorFormula(Op op, DType from, DType to, Texts operands);
/// A scalarFormula() with the bits of vectorFormula(). The gradient of ReduceMax, for one, compares
/// what a scalar loop computes with what a vector loop did.
std::string laneFormula(Op op, DType from, DType to, Texts operands);

/// The dtypes and ops that vectorFormula() takes.
extern const loops::VectorSupport vectorsInC;

} // namespace gradfuse::codegen
