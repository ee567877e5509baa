// What all subcommands share: parsing, and the flags that bind a model's dims.
//
// LLVM registers a flag when it is constructed, so a subcommand's flags are local objects, and no
// other subcommand accepts them.
#pragma once

#include "Terminal.h"
#include "gradfuse/Interchange/Onnx.h"

#include <llvm/Support/CommandLine.h>

namespace gradfuse::tool {

namespace cl = llvm::cl;

/// Unregisters the flags that LLVM's libraries declare. It must precede gradfuse's own.
void removeForeignFlags();

/// Holds the flags that every subcommand has.
class CommandLine {
public:
  CommandLine(std::string_view command, llvm::ArrayRef<const char *> arguments);

  /// Fills in the flags that have been declared. For --help it prints `overview` and those flags,
  /// and exits.
  void parse(std::string_view overview) const;

  /// Valid after parse(), also if that failed.
  Terminal terminal() const { return {messageFormat_, quiet_}; }
  /// From --threads; zero means one for each core.
  unsigned threads() const { return threads_; }

private:
  std::string program_;
  std::vector<const char *> arguments_;
  cl::opt<bool> quiet_{"quiet", cl::desc("Prints no summary, progress or notes")};
  cl::opt<MessageFormat> messageFormat_{
      "diagnostics", cl::desc("The form of messages on standard error"),
      cl::values(clEnumValN(MessageFormat::Text, "text", "for people (default)"),
                 clEnumValN(MessageFormat::Json, "json", "an object a line"))};
  cl::opt<unsigned> threads_{"threads", cl::desc("The most threads to use (default: one a core)"),
                             cl::value_desc("N")};
};

template <class T> std::optional<T> ifGiven(const cl::opt<T> &flag) {
  return flag.getNumOccurrences() > 0 ? std::optional<T>(flag.getValue()) : std::nullopt;
}

/// DIR for DIR/kernel_graph.json, which is what a build rule has at hand. Else `path`.
std::string folderIfStamp(const std::string &path);

/// For a path that must be a file to import.
void refuseFolder(const std::string &path);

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
