// What all subcommands share: parsing, and the flags that bind a model's dims.
//
// LLVM registers a flag when it is constructed, so a subcommand's flags are local objects, and no
// other subcommand accepts them.
#pragma once

#include "gradfuse/Import/Onnx.h"

#include <llvm/Support/CommandLine.h>

namespace gradfuse::tool {

namespace cl = llvm::cl;

class CommandLine {
public:
  CommandLine(std::string_view command, llvm::ArrayRef<char *> arguments);

  /// Fills in the flags that have been declared. For --help it prints `overview` and those flags,
  /// and exits.
  void parse(std::string_view overview) const;

private:
  std::string program_;
  std::vector<const char *> arguments_;
};

/// Prints to standard error.
Diagnostics terminalDiagnostics();

/// Writes to standard output.
void print(std::string_view text);

template <class T> std::optional<T> ifGiven(const cl::opt<T> &flag) {
  return flag.getNumOccurrences() > 0 ? std::optional<T>(flag.getValue()) : std::nullopt;
}

/// Splits NAME:REST at the last colon. `form` shows the right spelling in the error.
std::pair<std::string, std::string> splitAtLastColon(const std::string &text,
                                                     std::string_view form);
/// A whole number that is not negative.
std::int64_t parseCount(llvm::StringRef text, std::string_view form);

struct ShapeFlags {
  ImportOptions options() const;

  cl::OptionCategory category{"Shapes"};
  cl::list<std::string> inputShapes{"input-shape", cl::desc("Binds the dims of an input"),
                                    cl::value_desc("NAME:2x3x4"), cl::cat(category)};
  cl::list<std::string> dims{"dim", cl::desc("Binds a named dim"), cl::value_desc("NAME:8"),
                             cl::cat(category)};
};

} // namespace gradfuse::tool
