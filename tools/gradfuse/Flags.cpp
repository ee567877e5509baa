#include "Flags.h"

#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>

#include <cstdio>
#include <unistd.h>

namespace gradfuse::tool {

void removeForeignFlags() {
  std::vector<cl::Option *> foreign;
  for (const auto &entry : cl::getRegisteredOptions())
    if (entry.second->ArgStr != "help" && entry.second->ArgStr != "h")
      foreign.push_back(entry.second);
  for (cl::Option *flag : foreign)
    flag->removeArgument();
  cl::Option &help = *cl::getRegisteredOptions().lookup("help");
  help.setDescription("Prints this text");
  help.Categories = {&cl::getGeneralCategory()};
}

CommandLine::CommandLine(std::string_view command, llvm::ArrayRef<const char *> arguments)
    : program_("gradfuse " + std::string(command)), arguments_(arguments.begin(), arguments.end()) {
}

/// LLVM puts the program's name before each line.
static std::string tidyComplaints(llvm::StringRef complaints, const std::string &program) {
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::SplitString(complaints, lines, "\n");
  for (llvm::StringRef &line : lines)
    line.consume_front(program + ": ");
  return llvm::join(lines, " ");
}

/// Returns what `work` writes to standard error. LLVM complains of a flag's value there, whatever
/// stream it is given.
static std::string captureStandardError(llvm::function_ref<void()> work) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE *)> file(std::tmpfile(), std::fclose);
  const int original = file ? ::dup(STDERR_FILENO) : -1;
  if (original >= 0)
    ::dup2(::fileno(file.get()), STDERR_FILENO);
  work();
  std::string text;
  if (original >= 0) {
    ::dup2(original, STDERR_FILENO);
    ::close(original);
    std::rewind(file.get());
    for (int letter = 0; (letter = std::fgetc(file.get())) != EOF;)
      text += static_cast<char>(letter);
  }
  return text;
}

void CommandLine::parse(std::string_view overview) const {
  std::vector<const char *> words{program_.c_str()};
  words.insert(words.end(), arguments_.begin(), arguments_.end());
  // A flag that is given twice takes its last value, as in newer versions of LLVM.
  for (const auto &entry : cl::getRegisteredOptions())
    if (entry.second->getNumOccurrencesFlag() == cl::Optional)
      entry.second->setNumOccurrencesFlag(cl::ZeroOrMore);
  bool parsed = false;
  const std::string complaints = captureStandardError([&] {
    parsed = cl::ParseCommandLineOptions(static_cast<int>(words.size()), words.data(), overview,
                                         &llvm::errs());
  });
  if (!parsed)
    fail("{}", complaints.empty() ? "see `" + program_ + " --help`"
                                  : tidyComplaints(complaints, program_));
  if (ifGiven(threads_) == 0U)
    fail("--threads must be at least 1");
}

std::string folderIfStamp(const std::string &path) {
  llvm::StringRef name = llvm::sys::path::filename(path);
  name.consume_back(".zst");
  return std::string_view(name) == folder::kernelGraph ? parentPath(path) : path;
}

void refuseFolder(const std::string &path) {
  if (isFolder(path))
    fail("{} is a folder; give a model or a file of text IR, such as a compiled folder's "
         "kernel_graph.ir",
         path);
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

/// Takes 2x3x4, 2,3,4, [2, 3, 4] and Python's (2,).
static Shape parseShape(llvm::StringRef text, std::string_view form) {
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
