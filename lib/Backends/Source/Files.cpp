#include "gradfuse/Backends/Source/Files.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace gradfuse::codegen {

/// The build makes this of Runtime/.
llvm::ArrayRef<RuntimeFile> runtimeOfSource();

namespace {

std::string replaceAll(llvm::StringRef text, llvm::StringRef word, llvm::StringRef replacement) {
  llvm::SmallVector<llvm::StringRef> parts;
  text.split(parts, word);
  return llvm::join(parts, replacement);
}

/// A letter, and then letters, digits and underscores. Such text stays as it is.
std::string symbolPrefixFrom(std::string_view text) {
  constexpr std::size_t longest = 200; // File names add to it.
  std::string name = text.empty() ? "model" : llvm::isAlpha(text.front()) ? "" : "model_";
  for (const char letter : text)
    name += llvm::isAlnum(letter) ? letter : '_';
  return name.substr(0, longest);
}

/// The runtime compiles only the features that the model uses.
std::string contentOf(const RuntimeFile &file, const std::set<std::string_view> &features,
                      const SourceParts &parts) {
  std::string defines;
  for (const std::string_view feature : features)
    if (const std::string macro = fmt::format("GF_HAS_{}", feature);
        llvm::StringRef(file.content).contains(macro))
      defines += fmt::format("#define {}\n", macro);
  std::string content = replaceAll(file.content, "/* FEATURES */\n", defines);
  content = replaceAll(content, "HAS_RANKS_FLAG", features.contains("RANKS") ? "ON" : "OFF");
  for (const auto &[word, replacement] : parts.replacements)
    content = replaceAll(content, word, replacement);
  return content;
}

/// The stem of each file and the prefix of each symbol. Refuses a --name that cannot be one.
std::string symbolPrefixOf(const SourceOptions &options) {
  std::string name = symbolPrefixFrom(options.name.value_or(options.modelName));
  if (options.name && name != *options.name)
    fail("the name {} cannot begin C symbols; use a letter and then letters, digits and "
         "underscores, as in {}",
         quote(*options.name), quote(name));
  return name;
}

} // namespace

std::map<std::string, std::string> sourceFiles(const Program &program, const Step &step,
                                               const SourceOptions &options,
                                               const SourceParts &parts) {
  const std::string name = symbolPrefixOf(options);
  std::vector<std::string> sources(parts.kernelFiles);
  std::size_t families = 0;
  for (const KernelCode &function : step.functions)
    families = std::max(families, function.family ? *function.family + 1 : 0);
  std::string declarations, cases;
  std::set<std::string_view> features;
  if (isDataParallel(program.graph()) && !options.runsAlone)
    features.insert("RANKS");
  for (std::size_t number = 0; number < step.functions.size(); ++number) {
    const KernelCode &function = step.functions[number];
    const std::string symbol = fmt::format("{}_gf_kernel{}", name, number);
    std::string &shortest = *std::min_element(sources.begin() + families, sources.end(),
                                              [](auto &a, auto &b) { return a.size() < b.size(); });
    (function.family ? sources[*function.family] : shortest) +=
        replaceAll(function.text, ownSymbol, symbol);
    features.insert(function.features.begin(), function.features.end());
    declarations += fmt::format("GF_KERNEL({});\n", symbol);
    cases += fmt::format("  case {}:\n    {}(context, arguments);\n    break;\n", number, symbol);
  }

  std::map<std::string, std::string> files;
  for (const llvm::ArrayRef<RuntimeFile> runtime : {runtimeOfSource(), parts.runtime})
    for (const RuntimeFile &file : runtime)
      files[replaceAll(file.name, "MODEL", name)] =
          replaceAll(contentOf(file, features, parts), "MODEL", name);
  for (std::size_t index = 0; index < sources.size(); ++index)
    files[fmt::format("{}_kernels{}{}", name, index, parts.kernelSuffix)] =
        fmt::format("/* Written by gradfuse. */\n#include \"{}{}\"\n{}", name, parts.kernelHeader,
                    sources[index]);
  files[name + ".c"] = fmt::format(R"(/* Written by gradfuse. */
#include "{}_internal.h"

{}{}
{}
void gf_call(int64_t function, GF_UNUSED gf_context *context, GF_UNUSED void *const *arguments) {{
  switch (function) {{
{}  }}
}}
)",
                                   name, tablesText(program, step, name, parts.arena),
                                   parts.moreTables, declarations, cases);
  return files;
}

} // namespace gradfuse::codegen
