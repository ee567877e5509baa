#include "Torch/Symbols.h"

#include "Common/Formula.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse::torch {

void Symbols::bind(std::string_view name, double value) {
  values_[name] = value;
  results_.clear();
}

std::optional<double> Symbols::evaluate(std::string_view expression) const {
  const auto [entry, isNew] = results_.try_emplace(expression);
  if (isNew)
    entry->second = evaluateFormula(expression, values_);
  return entry->second;
}

std::optional<double> Symbols::evaluate(const SymbolicInt &number) const {
  return number.expression.empty() ? static_cast<double>(number.example)
                                   : evaluate(number.expression);
}

std::int64_t Symbols::integer(const SymbolicInt &number) const {
  if (const std::optional<double> value = evaluate(number))
    return toInteger(*value);
  if (number.expression.find("Symbol('u") != std::string::npos)
    fail("a shape depends on data, and every shape must be known at compile time; use a mask with "
         "torch.where in its place");
  fail("the size {} cannot be worked out; export the model with fixed shapes", number.expression);
}

std::string_view firstSymbolOf(std::string_view expression) {
  return llvm::StringRef(expression).split("Symbol('").second.split('\'').first;
}

std::int64_t toInteger(double number) { return loadInteger(DType::Float64, &number); }

} // namespace gradfuse::torch
