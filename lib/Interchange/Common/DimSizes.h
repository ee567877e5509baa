// The sizes of the dims that a model's inputs name. A name may be a formula of other names.
#pragma once

#include "Common/Inputs.h"

#include <llvm/ADT/StringMap.h>

namespace gradfuse::importing {

/// Empty for a dim without a name, also where an exporter has written "None" or "-1" for that.
std::string_view nameOf(const DeclaredDim &dim);
bool isNamedBatch(const DeclaredDim &dim);

class DimSizes {
public:
  explicit DimSizes(llvm::ArrayRef<ModelInput> inputs);

  /// What --dim may name, sorted: the dims, and the variables of their formulas.
  std::vector<std::string> names() const;

  /// `origin` starts with the flag that says so. Refuses a size that contradicts an earlier flag's.
  /// Without an origin, the size only fills a gap.
  void set(std::string_view name, std::int64_t size, const std::string &origin = {});
  /// Works out the one open variable of each formula whose size is set.
  void solve();
  /// Sets each name that this dim still needs to a likely size, and returns those names.
  std::vector<std::string> guess(const DeclaredDim &dim, std::int64_t likelySize);

  /// The size that was set, or else the value of the formula.
  std::optional<std::int64_t> sizeOf(std::string_view name) const;
  bool isSetByFlag(std::string_view name) const { return origins_.count(name) != 0; }
  /// Tells of the formulas that were not taken at their word.
  void noteCorrections(const Diagnostics &diagnostics) const;

private:
  struct Formula {
    std::string text;
    std::vector<std::string> variables;
  };

  std::vector<std::string> openVariables(const Formula &formula) const;

  /// Each declared name. One that is no formula has an empty text.
  std::map<std::string, Formula, std::less<>> declared_;
  llvm::StringMap<double> sizes_;
  llvm::StringMap<std::string> origins_;
};

} // namespace gradfuse::importing
