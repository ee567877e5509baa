#include "gradfuse/Driver/CompileFlags.h"

#include "OptionTable.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <array>

namespace gradfuse {

/// Takes 2x3x4, 2,3,4, [2, 3, 4] and Python's (2,).
static Shape parseShapeFlag(llvm::StringRef text, std::string_view form) {
  text = text.trim().ltrim("[(").rtrim("])").trim();
  llvm::SmallVector<llvm::StringRef> dims;
  const char separator = text.contains(',') ? ',' : text.contains('X') ? 'X' : 'x';
  if (text.size() > 1)
    text.consume_back(",");
  if (!text.empty())
    text.split(dims, separator);
  Shape shape;
  for (const llvm::StringRef dim : dims)
    shape.push_back(parseCount(dim, form));
  return shape;
}

/// Adds NAME:VALUE to `bound`. A name may be repeated only with the same value.
template <class Value>
static void bindName(llvm::StringRef text, std::string_view form,
                     Value (*parse)(llvm::StringRef, std::string_view),
                     std::map<std::string, Value> &bound) {
  const auto [name, valueText] = splitAtLastColon(text, form);
  const Value value = parse(valueText, form);
  if (bound.emplace(name, value).first->second != value)
    fail("{} gives {} two different values", flagName(form), quote(name));
}

void parseInputShape(llvm::StringRef text, std::string_view form,
                     std::map<std::string, Shape> &shapes) {
  bindName(text, form, parseShapeFlag, shapes);
}

void parseDim(llvm::StringRef text, std::string_view form,
              std::map<std::string, std::int64_t> &dims, DimLists *lists) {
  const auto [name, valueText] = splitAtLastColon(text, form);
  llvm::SmallVector<llvm::StringRef> words;
  llvm::StringRef(valueText).trim().ltrim("[(").rtrim("]), ").split(words, ',');
  Ints values;
  for (const llvm::StringRef word : words) {
    const std::int64_t value = parseCount(word, form);
    if (llvm::is_contained(values, value))
      fail("--dim lists {} twice for {}", value, quote(name));
    values.push_back(value);
  }
  if (lists == nullptr && values.size() > 1)
    fail("--dim takes a list only in `gradfuse compile`; give {} one value here", quote(name));
  if (dims.emplace(name, values.front()).first->second != values.front() ||
      (lists != nullptr && lists->emplace(name, values).first->second != values))
    fail("--dim gives {} two different values{}", quote(name),
         lists != nullptr ? "; for an entry of each, list them with commas" : "");
}

void parseBind(llvm::StringRef text, std::string_view form, BoundValues &values) {
  // A name may hold an equals sign, and so may a path, but a number cannot.
  const auto parts = std::string_view(text).ends_with(".npy") ? text.split('=') : text.rsplit('=');
  const std::string name = parts.first.str();
  if (name.empty() || parts.second.empty())
    fail("expected {}, found {}", form, quote(text));
  const BoundValue bound = withContext([&] { return "--bind of " + quote(name); },
                                       [&] { return readBoundValue(parts.second.str()); });
  if (values.emplace(name, bound).first->second.value != bound.value)
    fail("--bind gives {} two different values", quote(name));
}

void parseGradientRules(llvm::StringRef text, std::string_view form,
                        std::optional<GradientRuleFile> &file) {
  if (text.empty())
    fail("expected {}, found no file", form);
  if (file && file->path != text)
    fail("--grad-rules takes one file; put all the functions in it");
  file =
      withContext([] { return "--grad-rules"; }, [&] { return readGradientRuleFile(text.str()); });
}

void parseRename(llvm::StringRef text, std::string_view form, std::vector<Rename> &renames) {
  const auto [from, to] = text.rsplit('=');
  if (from.empty() || to.empty())
    fail("expected {}, found {}", form, quote(text));
  renames.push_back({from.str(), to.str()});
}

void parseSize(llvm::StringRef text, std::string_view form, std::optional<std::int64_t> &bytes) {
  static constexpr std::array<std::pair<std::string_view, double>, 10> units{{{"", 1},
                                                                              {"B", 1},
                                                                              {"KiB", 0x1p10},
                                                                              {"MiB", 0x1p20},
                                                                              {"GiB", 0x1p30},
                                                                              {"TiB", 0x1p40},
                                                                              {"kB", 1e3},
                                                                              {"MB", 1e6},
                                                                              {"GB", 1e9},
                                                                              {"TB", 1e12}}};
  const llvm::StringRef digits = text.substr(0, text.find_first_not_of("0123456789."));
  const llvm::StringRef suffix = text.drop_front(digits.size()).trim();
  const auto *unit =
      llvm::find_if(units, [&](const auto &each) { return suffix.equals_insensitive(each.first); });
  double number = 0;
  if (unit == units.end() || digits.empty() || digits.getAsDouble(number))
    fail("expected {} with a size such as 512MiB, 1.5GiB or 800MB, found {}", form, quote(text));
  bytes = static_cast<std::int64_t>(std::min(number * unit->second, 0x1p62));
}

FlagChoices<TargetKind> targetChoices() {
  FlagChoices<TargetKind> choices;
  for (const TargetKind target : allTargets())
    choices.push_back({targetName(target), target, std::string(describeTarget(target))});
  return choices;
}

FlagChoices<Precision> precisionChoices() {
  return {
      {precisionName(Precision::Fp32), Precision::Fp32, "the model's own types"},
      {precisionName(Precision::Mixed), Precision::Mixed,
       "convolutions and matrix products in float16"},
      {precisionName(Precision::Bf16), Precision::Bf16, "the same in bfloat16, on cpu and gpu"}};
}

void addCompileFlags(FlagTable &table, CompileOptions &options) {
  addFolderRows(table, options);
  addSourceRows(table, options, &options.dimLists);
  addMethodRows(table, options);
}

void addPassFlags(FlagTable &table, CompileOptions &options) {
  addSourceRows(table, options);
  addMethodRows(table, options);
}

void addShapeFlags(FlagTable &table, ImportOptions &options) { addShapeRows(table, options); }

void addThreadsFlag(FlagTable &table, unsigned &threads) {
  table.addParsed("threads=N", threads, "The most threads to use (default: one a core)",
                  [](llvm::StringRef text, std::string_view form, unsigned &field) {
                    int count = 0;
                    parseFlagValue(text, form, count);
                    if (count < 1)
                      fail("--threads must be at least 1");
                    field = count;
                  });
}

} // namespace gradfuse
