// Puts the files together: the runtime under the model's name, the tables, and the kernels.
#include "CodeGen.h"

#include "CpuChoice.h"
#include "RuntimeFiles.h"
#include "Writer/Tables.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <array>

namespace gradfuse {
namespace {

/// The kernels are spread over this many source files, which compile in parallel.
constexpr std::size_t kernelSourceCount = 4;

std::string replaceAll(llvm::StringRef text, llvm::StringRef word, llvm::StringRef replacement) {
  llvm::SmallVector<llvm::StringRef> parts;
  text.split(parts, word);
  return llvm::join(parts, replacement);
}

/// The runtime compiles only the features that the model uses.
void addRuntime(const CodeGenOptions &options, MathLibrary library,
                const std::set<std::string_view> &features,
                std::map<std::string, std::string> &files) {
  const codegen::CpuChoice &cpu = codegen::cpuChoices.at(static_cast<std::size_t>(options.cpu));
  const std::string lanes = cpu.lanes > 0 ? fmt::format("#define GF_LANES {}\n", cpu.lanes) : "";
  for (const codegen::RuntimeFile &file : codegen::runtimeFiles()) {
    std::string defines;
    for (const std::string_view feature : features)
      if (const std::string macro = fmt::format("GF_HAS_{}", feature);
          llvm::StringRef(file.content).contains(macro))
        defines += fmt::format("#define {}\n", macro);
    std::string content = replaceAll(file.content, "/* FEATURES */\n", defines);
    content = replaceAll(replaceAll(content, "/* CPU_CHOICE */\n", lanes), "CPU_NAME", cpu.name);
    content = replaceAll(content, "LIBRARY_NAME", mathLibraryName(library));
    files[replaceAll(file.name, "MODEL", options.name)] =
        replaceAll(content, "MODEL", options.name);
  }
}

} // namespace

std::map<std::string, std::string> generateC(const Program &program,
                                             const CodeGenOptions &options) {
  const std::string &name = options.name;
  if (name != symbolPrefixFrom(name))
    fail("the name {} cannot begin C symbols; use a letter and then letters, digits and "
         "underscores, as in {}",
         quote(name), quote(symbolPrefixFrom(name)));
  const codegen::Tables tables = codegen::writeTables(program, options);

  std::array<std::string, kernelSourceCount> sources;
  std::string declarations, cases;
  std::set<std::string_view> features;
  for (std::size_t number = 0; number < tables.functions.size(); ++number) {
    const codegen::KernelCode &function = tables.functions[number];
    const std::string symbol = fmt::format("{}_gf_kernel{}", name, number);
    std::string &shortest = *std::min_element(sources.begin(), sources.end(),
                                              [](auto &a, auto &b) { return a.size() < b.size(); });
    shortest += function.definition(symbol);
    features.insert(function.features.begin(), function.features.end());
    declarations += fmt::format("GF_KERNEL({});\n", symbol);
    cases += fmt::format("  case {}:\n    {}(context, arguments);\n    break;\n", number, symbol);
  }

  std::map<std::string, std::string> files;
  addRuntime(options, program.graph().library, features, files);
  for (std::size_t index = 0; index < sources.size(); ++index)
    files[fmt::format("{}_kernels{}.c", name, index)] = fmt::format(
        "/* Written by gradfuse. */\n#include \"{}_vectors.h\"\n{}", name, sources.at(index));
  files[name + ".c"] = fmt::format(R"(/* Written by gradfuse. */
#include "{}_internal.h"

{}
{}
void gf_call(int64_t function, GF_UNUSED gf_context *context, GF_UNUSED void *const *arguments) {{
  switch (function) {{
{}  }}
}}
)",
                                   name, tables.text, declarations, cases);
  return files;
}

std::vector<KernelWork> kernelWork(const Program &program) {
  return codegen::writeTables(program, {.threads = 1}).work;
}

} // namespace gradfuse
