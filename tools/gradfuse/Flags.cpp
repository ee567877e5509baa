#include "Flags.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>

#include <cstdio>

namespace gradfuse::tool {

CommandLine::CommandLine(std::string_view command, llvm::ArrayRef<char *> arguments)
    : program_("gradfuse " + std::string(command)), arguments_(arguments.begin(), arguments.end()) {
  // LLVM's libraries declare flags of their own.
  std::vector<cl::Option *> foreign;
  for (const auto &entry : cl::getRegisteredOptions())
    if (entry.second->ArgStr != "help" && entry.second->ArgStr != "h")
      foreign.push_back(entry.second);
  for (cl::Option *flag : foreign)
    flag->removeArgument();
}

void CommandLine::parse(std::string_view overview) const {
  std::vector<const char *> words{program_.c_str()};
  words.insert(words.end(), arguments_.begin(), arguments_.end());
  // A flag that is given twice takes its last value, as in newer versions of LLVM.
  for (const auto &entry : cl::getRegisteredOptions())
    if (entry.second->getNumOccurrencesFlag() == cl::Optional)
      entry.second->setNumOccurrencesFlag(cl::ZeroOrMore);
  std::string complaints;
  llvm::raw_string_ostream stream(complaints);
  if (!cl::ParseCommandLineOptions(static_cast<int>(words.size()), words.data(), overview, &stream))
    fail("{}", stream.str().empty() ? "see `" + program_ + " --help`"
                                    : llvm::StringRef(stream.str()).trim().str());
}

Diagnostics terminalDiagnostics() {
  return Diagnostics([](Severity severity, const std::string &message) {
    std::fprintf(stderr, "gradfuse: %s: %s\n", severity == Severity::Warning ? "warning" : "note",
                 message.c_str());
  });
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    failSystem("cannot write to standard output");
}

std::pair<std::string, std::string> splitAtLastColon(const std::string &text,
                                                     std::string_view form) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos || colon == 0)
    fail("expected {}, found {}", form, quote(text));
  return {text.substr(0, colon), text.substr(colon + 1)};
}

std::int64_t parseCount(llvm::StringRef text, std::string_view form) {
  std::int64_t count = 0;
  if (text.trim().getAsInteger(10, count) || count < 0)
    fail("expected {}, but {} is no whole number from 0 up", form, quote(text));
  return count;
}

/// Takes 2x3x4, 2,3,4 and [2, 3, 4].
static Shape parseShape(llvm::StringRef text, std::string_view form) {
  text = text.trim().ltrim("[(").rtrim("])").trim();
  llvm::SmallVector<llvm::StringRef> dims;
  if (!text.empty())
    text.split(dims, text.contains(',') ? ',' : 'x');
  Shape shape;
  for (const llvm::StringRef dim : dims)
    shape.push_back(parseCount(dim, form));
  return shape;
}

template <class Value>
static void bindEach(const cl::list<std::string> &flags, std::string_view form,
                     Value (*parse)(llvm::StringRef, std::string_view),
                     std::map<std::string, Value> &bound) {
  for (const std::string &flag : flags) {
    const auto [name, text] = splitAtLastColon(flag, form);
    const Value value = parse(text, form);
    if (bound.emplace(name, value).first->second != value)
      fail("--{} gives {} two different values", std::string_view(flags.ArgStr), quote(name));
  }
}

ImportOptions ShapeFlags::options() const {
  ImportOptions options;
  bindEach(inputShapes, "--input-shape=NAME:2x3x4", parseShape, options.inputShapes);
  bindEach(dims, "--dim=NAME:8", parseCount, options.dims);
  return options;
}

} // namespace gradfuse::tool
