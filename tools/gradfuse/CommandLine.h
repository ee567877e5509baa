// What all subcommands share: parsing, --help, and the flags that every one of them takes.
#pragma once

#include "Terminal.h"
#include "gradfuse/Support/Flags.h"

namespace gradfuse::tool {

/// What a subcommand expects besides flags, and what its --help says of it.
struct Usage {
  /// Such as "MODEL -o DIR".
  std::string_view arguments;
  std::string_view overview;
  std::size_t mostPaths = 1;
};

class CommandLine {
public:
  CommandLine(std::string_view command, llvm::ArrayRef<const char *> words)
      : command_(command), words_(words.begin(), words.end()) {}

  /// Sets the fields that `flags` binds, and returns the paths that were given. For --help it
  /// prints the help and exits.
  std::vector<std::string> parse(FlagTable flags, const Usage &usage);

  /// All words but the name of the subcommand.
  const std::vector<std::string> &words() const { return words_; }
  /// Valid after parse(), also if that failed.
  const Terminal &terminal() const { return terminal_; }
  /// From --threads; zero means one for each core.
  unsigned threads() const { return threads_; }

private:
  std::string_view command_;
  std::vector<std::string> words_;
  Terminal terminal_;
  unsigned threads_ = 0;
};

/// Turns DIR/kernel_graph.json, which is what a build rule has at hand, into DIR. Returns any other
/// path as it is.
std::string folderIfStamp(const std::string &path);

/// Refuses a folder where a file to import is expected.
void refuseFolder(const std::string &path);

} // namespace gradfuse::tool
