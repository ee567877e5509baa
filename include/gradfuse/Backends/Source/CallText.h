// The parts of library calls that read the same in C and in CUDA.
#pragma once

#include "gradfuse/Loops/LibraryCall.h"

#include <string>

namespace gradfuse::codegen {

/// The pointer to the first element of an operand of a library call.
std::string startOf(const loops::BufferView &array);
/// The initializer of an array.
std::string listText(IntsRef numbers);
/// The literal of the float that is nearest to the value.
std::string floatText(double value);
/// The last three members of a gf_dropout.
std::string drawText(const loops::DropoutDraw &draw);
/// A float type's name in the runtime's enum gf_type, without the prefix GF_.
std::string_view typeName(DType dtype);
/// The letter by which the runtime's convolutions name the tensor that they compute.
char letterOf(loops::ConvolutionTensor tensor);
/// The call of gf_top_k.
std::string topKText(const loops::TopKCall &call, loops::BufferId target, DType keys);
/// The statements that scan the line whose number is in the variable `line`.
std::string scanText(const loops::ScanCall &call, loops::BufferId target, DType dtype);

} // namespace gradfuse::codegen
