// A launch in the words of a vendor's library. docs/akg.md describes its JSON, `call`.
#pragma once

#include "gradfuse/IR/Literal.h"

#include <variant>
#include <vector>

namespace gradfuse {

struct OperatorCall {
  /// One of the launch's operands.
  struct Operand {
    std::size_t index;
  };
  /// All of the launch's operands, as one list.
  struct AllOperands {};
  /// A Literal is a tensor of rank 0.
  using Argument = std::variant<Operand, AllOperands, bool, std::int64_t, double, std::string_view,
                                Ints, std::vector<Ints>, DType, Literal>;

  std::string_view op;
  std::vector<Argument> inputs{};
  /// The operator's attributes, by name. None is an Operand or AllOperands.
  std::vector<std::pair<std::string_view, Argument>> attrs{};
};

} // namespace gradfuse
