// Runs text IR on tensors.
#pragma once

#include "Catch.h"
#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Tensor/Elements.h"
#include "gradfuse/Tensor/Safetensors.h"

#include <cmath>

namespace gradfuse::test {

using Reals = std::vector<double>;

inline Tensor floats(Shape shape, const Reals &values) {
  return tensorOf({DType::Float32, std::move(shape)}, values);
}

inline Tensor wholes(Shape shape, const std::vector<std::int64_t> &values) {
  return tensorOf({DType::Int64, std::move(shape)}, values);
}

/// A graph of one node. `call` is its text with `()` for the operands, as in "Concat() {axis = 0}".
inline Graph graphOfCall(std::string call, const Tensors &operands, std::size_t results = 1) {
  std::string parameters, names, returned;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const std::string name = fmt::format("{}%x{}", index > 0 ? ", " : "", index);
    names += name;
    parameters += name + ": " + toString(operands[index].type());
  }
  for (std::size_t index = 0; index < results; ++index)
    returned += fmt::format("{}%y{}", index > 0 ? ", " : "", index);
  call.insert(call.find("()") + 1, names);
  return parseGraph(
      fmt::format("graph @g({}) {{ {} = {} return {} }}", parameters, returned, call, returned));
}

inline Tensors runCall(const std::string &call, const Tensors &operands, std::size_t results = 1) {
  return evaluateGraph(graphOfCall(call, operands, results), operands);
}

/// The tensors named PREFIX0, PREFIX1 and so on.
inline Tensors numberedTensors(const LiteralMap &file, const std::string &prefix) {
  Tensors tensors;
  while (file.contains(prefix + std::to_string(tensors.size())))
    tensors.push_back(Tensor::of(file.at(prefix + std::to_string(tensors.size()))));
  return tensors;
}

/// Integers, infinities, NaN and 16-bit floats must match exactly.
inline void checkClose(const Tensor &actual, const Tensor &expected) {
  REQUIRE(toString(actual.type()) == toString(expected.type()));
  if (!isFloat(actual.dtype())) {
    CHECK(valuesOf<std::int64_t>(actual) == valuesOf<std::int64_t>(expected));
    return;
  }
  const double tolerance = actual.dtype() == DType::Float64 ? 1e-14
                           : isHalf(actual.dtype())         ? 0
                                                            : 2e-6;
  for (std::int64_t index = 0; index < actual.size(); ++index) {
    const double a = actual.doubleAt(index), e = expected.doubleAt(index);
    const bool close = std::isfinite(e) ? std::abs(a - e) <= tolerance * (1 + std::abs(e))
                                        : a == e || (std::isnan(a) && std::isnan(e));
    if (!close)
      FAIL("element " << index << " is " << a << ", not " << e);
  }
}

} // namespace gradfuse::test
