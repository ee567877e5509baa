// The sizes of a model's open dims, and what follows from them.
#pragma once

#include "Torch/Program.h"

namespace gradfuse::torch {

class Symbols {
public:
  /// A name is a symbol such as "s77", or a size in a guard, such as "x.size()[0]".
  void bind(std::string_view name, double value);

  /// As evaluateFormula does.
  std::optional<double> evaluate(std::string_view expression) const;
  std::optional<double> evaluate(const SymbolicInt &number) const;
  /// Refuses a number that depends on data.
  std::int64_t integer(const SymbolicInt &number) const;

private:
  llvm::StringMap<double> values_;
  /// A model repeats a few expressions thousands of times.
  mutable llvm::StringMap<std::optional<double>> results_;
};

/// The name of the first symbol in a SymPy expression. Empty if it has none.
std::string_view firstSymbolOf(std::string_view expression);
inline bool isOneSymbol(std::string_view expression) { return expression.starts_with("Symbol("); }

/// Saturates.
std::int64_t toInteger(double number);

} // namespace gradfuse::torch
