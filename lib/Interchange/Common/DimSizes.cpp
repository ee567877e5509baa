#include "Common/DimSizes.h"

#include "Common/Formula.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <set>

namespace gradfuse::importing {

std::string_view nameOf(const DeclaredDim &dim) {
  constexpr auto placeholders = std::to_array<std::string_view>({"-1", "0", "None", "*"});
  return llvm::is_contained(placeholders, dim.name) ? std::string_view() : dim.name;
}

bool isNamedBatch(const DeclaredDim &dim) {
  return llvm::StringRef(dim.name).contains_insensitive("batch");
}

DimSizes::DimSizes(llvm::ArrayRef<ModelInput> inputs) {
  for (const ModelInput &input : inputs)
    for (const DeclaredDim &dim : dimsOf(input))
      if (!nameOf(dim).empty())
        declared_.try_emplace(std::string(dim.name));
  constexpr std::size_t longestFormula = 1000;
  for (auto &[name, formula] : declared_) {
    std::string text = name.substr(0, longestFormula);
    // Optimum calls the mask's length "past_X + 1" even where X, the new tokens, is open.
    if (llvm::StringRef fresh = name; fresh.consume_front("past_") && fresh.consume_back(" + 1") &&
                                      declared_.contains(std::string_view(fresh)))
      text = fmt::format("past_{0} + {0}", fresh.str());
    const std::vector<std::string> variables = variablesOf(text);
    llvm::StringMap<double> trial;
    for (const std::string &variable : variables)
      trial[variable] = 2;
    if (name.size() <= longestFormula && variables != std::vector{name} &&
        evaluateFormula(text, trial))
      formula = {text, variables};
  }
}

std::vector<std::string> DimSizes::names() const {
  std::set<std::string> all;
  for (const auto &[name, formula] : declared_) {
    all.insert(name);
    all.insert(formula.variables.begin(), formula.variables.end());
  }
  return {all.begin(), all.end()};
}

void DimSizes::set(std::string_view name, std::int64_t size, const std::string &origin) {
  const double first = sizes_.try_emplace(name, size).first->second;
  if (origin.empty())
    return;
  const std::string &firstOrigin = origins_.try_emplace(name, origin).first->second;
  if (first != static_cast<double>(size))
    fail("{} makes dim {} {}, but {} makes it {:.0f}; give it one size",
         origin.substr(0, origin.find(' ')), quote(name), size, firstOrigin, first);
}

std::vector<std::string> DimSizes::openVariables(const Formula &formula) const {
  std::vector<std::string> open = formula.variables;
  llvm::erase_if(open, [&](const std::string &name) { return sizes_.count(name) != 0; });
  return open;
}

void DimSizes::solve() {
  // A second sweep serves a formula whose other variable the first has found.
  for (int sweep = 0; sweep < 2; ++sweep) {
    for (const auto &entry : declared_) {
      const Formula &formula = entry.second;
      const std::vector<std::string> open = openVariables(formula);
      if (open.size() != 1 || sizes_.count(entry.first) == 0)
        continue;
      const auto valueAt = [&](double size) {
        sizes_[open[0]] = size;
        return evaluateFormula(formula.text, sizes_).value_or(NAN);
      };
      const double wanted = sizes_[entry.first], offset = valueAt(0);
      const double size = std::floor((wanted - offset) / (valueAt(1) - offset));
      if (!(size >= 0 && size <= maxElements) || valueAt(size) != wanted)
        sizes_.erase(open[0]);
    }
  }
}

std::vector<std::string> DimSizes::guess(const DeclaredDim &dim, std::int64_t likelySize) {
  if (nameOf(dim).empty() || sizeOf(dim.name))
    return {};
  // "batch-size" reads as a formula too, but none of its variables is a dim.
  const Formula &formula = declared_.find(dim.name)->second;
  const bool isOfDims = llvm::any_of(
      formula.variables, [&](const std::string &name) { return declared_.contains(name); });
  std::vector<std::string> names = isOfDims ? openVariables(formula) : std::vector<std::string>();
  if (names.empty())
    names.emplace_back(dim.name);
  for (const std::string &name : names)
    set(name, likelySize);
  return names;
}

std::optional<std::int64_t> DimSizes::sizeOf(std::string_view name) const {
  std::optional<double> size;
  if (const auto found = sizes_.find(name); found != sizes_.end())
    size = std::min<double>(found->second, 2 * maxElements);
  else if (const auto dim = declared_.find(name); dim != declared_.end())
    size = evaluateFormula(dim->second.text, sizes_);
  if (!size || *size < 0 || *size > 2 * maxElements)
    return std::nullopt;
  return static_cast<std::int64_t>(*size);
}

void DimSizes::noteCorrections(const Diagnostics &diagnostics) const {
  for (const auto &[name, formula] : declared_)
    if (const std::optional<double> size = evaluateFormula(formula.text, sizes_);
        size && sizes_.count(name) == 0 && size != evaluateFormula(name, sizes_))
      diagnostics.note(fmt::format("dim {} is taken to mean {}, which is {:.0f}", quote(name),
                                   quote(formula.text), *size));
}

} // namespace gradfuse::importing
