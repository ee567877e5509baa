// Takes a tensor as it was saved to the type of the port that it is for.
#pragma once

#include "Executable.h"

namespace gradfuse {

/// Refuses a tensor that the port's dtype cannot hold but for rounding, and names the value. Only
/// an input may change between integers and floats, since an integer weight needs its scale.
void requireValuesFit(const Literal &given, const Port &port);
Literal withDType(const Literal &given, DType dtype);

/// Returns `given` in the port's type, or fails and names the tensor. The shapes [] and [1] count
/// as equal.
Literal fitToPort(const Literal &given, const Port &port);
/// Looks for the port's tensor among `tensors`, which came from `path`, and fits it to the port.
std::optional<Literal> findInFile(const Port &port, const LiteralMap &tensors,
                                  const std::string &path);

/// Gives an input's rows the shape of the port's rows, if they differ only in axes of size 1.
Literal withRowsOf(const Literal &given, const Port &port);

} // namespace gradfuse
