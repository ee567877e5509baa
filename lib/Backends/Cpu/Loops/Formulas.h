// The C for one element or one vector. The helpers are in the headers of Runtime/.
//
// A scalar is computed in its own C type, except that 16-bit floats are floats which are rounded
// after each op. Only float32 and bool have vectors.
#pragma once

#include "Kernel.h"

namespace gradfuse::codegen {

using Texts = llvm::ArrayRef<std::string>;

std::string_view scalarType(DType dtype);
std::string_view storageType(DType dtype);
std::string scalarLoad(DType dtype, const std::string &element);
/// What to assign to an element.
std::string scalarForStore(DType dtype, const std::string &value);
std::string splatText(const Term &splat);
/// `from` is the dtype of the last operand.
std::string scalarFormula(Op op, DType from, DType to, Texts operands);

bool hasVectors(DType dtype);
bool hasVectorFormula(Op op, DType from, DType to);
std::string vectorFormula(Op op, DType from, Texts operands);

} // namespace gradfuse::codegen
