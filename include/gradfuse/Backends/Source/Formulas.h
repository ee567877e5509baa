// The C for one element, which is CUDA too. The helpers that it calls are in MODEL_arithmetic.h.
//
// A scalar is computed in its own C type, except that a 16-bit float is a `float` which is rounded
// after each op.
#pragma once

#include "gradfuse/Loops/Loops.h"

#include <string>

namespace gradfuse::codegen {

using Texts = llvm::ArrayRef<std::string>;

/// The C variable that points to the buffer.
std::string pointerName(loops::BufferId buffer);

/// The C type of a value in a variable, and that of an element in memory.
std::string_view scalarType(DType dtype);
std::string_view storageType(DType dtype);
/// Converts an element from its storage type to its scalar type, and a value the other way.
std::string scalarLoad(DType dtype, const std::string &element);
std::string scalarForStore(DType dtype, const std::string &value);

/// The C literal for the number of a Splat.
std::string splatText(const loops::Term &splat);
/// The C literal that the totals of a reduction start from.
std::string neutralText(Op combine, DType dtype);
/// Puts the operands, whose last has the dtype `from`, for {0}, {1} and {2} in the op's pattern.
std::string fillIn(std::string_view pattern, Op op, DType from, Texts operands);
/// The expression for an elementwise op. `from` is the dtype of its last operand, and `to` that of
/// its result.
std::string scalarFormula(Op op, DType from, DType to, Texts operands);

} // namespace gradfuse::codegen
